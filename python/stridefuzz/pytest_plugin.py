"""Makes a test of each program file, and watches what other tests compile."""

from __future__ import annotations

import fcntl
import shlex
import tempfile
from pathlib import Path
from typing import Any, Dict, Iterator
from xml.etree import ElementTree

import pytest

from stridefuzz import command

VERDICTS = pytest.StashKey[Dict[str, ElementTree.Element]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    meaning = "options for `stridefuzz replay`, such as '--pipeline fake --known known.txt'"
    parser.addoption("--stridefuzz", default="", metavar="OPTIONS", help=meaning)
    parser.addini("stridefuzz", meaning, default="")
    watching = "check what the tests compile; --stridefuzz then gives options to `stridefuzz watch`"
    parser.addoption("--stridefuzz-watch", action="store_true", help=watching)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("stridefuzz_watch"):
        config.pluginmanager.register(Watcher(config))


def options_in(config: pytest.Config) -> list[str]:
    return shlex.split(config.getoption("stridefuzz") or config.getini("stridefuzz"))


class Watcher:
    """Under xdist, the workers report to the supervisor that the controller has started."""

    def __init__(self, config: pytest.Config) -> None:
        from stridefuzz._watch.hosting import Host
        from stridefuzz._watch.interception import Interception

        given: Any = getattr(config, "workerinput", None)
        self.host = None if given else Host(*options_in(config))
        self.interception = (
            self.host.interception if self.host else Interception(given["stridefuzz"])
        )
        if given:
            self.interception.start(finds_earlier=True)
        self.report = ""

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["stridefuzz"] = self.interception.home

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self.host:
            return self.interception.stop()
        done = self.host.finish()
        self.report = done.stderr
        if done.returncode != 0 and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("stridefuzz watch")
        terminalreporter.write(self.report)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    return ProgramFile.from_parent(parent, path=file_path) if file_path.suffix == ".sfz" else None


def replay_all(session: pytest.Session, folder: Path) -> dict[str, ElementTree.Element]:
    """In one command, since importing PyTorch takes longer than a program does."""
    paths = [item.path for item in session.items if isinstance(item, ProgramTest)]
    junit = folder / "stridefuzz.xml"
    with (folder / "stridefuzz.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not junit.exists():
            done = command.run("replay", *paths, "--junit", junit, *options_in(session.config))
            if not junit.exists():
                pytest.fail(done.stderr, pytrace=False)
    return {case.attrib["name"]: case for case in ElementTree.parse(junit).iter("testcase")}


def verdicts_in(session: pytest.Session) -> dict[str, ElementTree.Element]:
    if hasattr(session.config, "workerinput"):
        # The workers of xdist have their folders in one, and the first replays for all.
        return replay_all(session, Path(session.config.option.basetemp).parent)
    with tempfile.TemporaryDirectory() as folder:
        return replay_all(session, Path(folder))


class ProgramFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield ProgramTest.from_parent(self, name=self.path.stem)


class ProgramTest(pytest.Item):
    def runtest(self) -> None:
        if VERDICTS not in self.session.stash:
            self.session.stash[VERDICTS] = verdicts_in(self.session)
        case = self.session.stash[VERDICTS][str(self.path)]
        status, details = case[0].get("message"), case[0].text or ""
        if status is None:
            status, _, details = details.partition("\n")
        words = f"{status}: {details}"
        if case[0].tag in ("failure", "error"):
            pytest.fail(words, pytrace=False)
        if status == "fixed":
            pytest.fail(f"[XPASS(strict)] {words}; remove the line that names it", pytrace=False)
        if status == "skipped":
            pytest.skip(words)
        if status != "ok":
            pytest.xfail(words)

    def reportinfo(self) -> tuple[Path, Any, str]:
        return self.path, 0, self.name
