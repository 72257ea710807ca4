"""Files that others wrote are data, and files that the user wrote are kept."""

import os
import re
import shutil
import sqlite3
import subprocess
from xml.etree import ElementTree

import pytest

from conftest import (
    BINARY,
    QUICK,
    ROOT,
    SILENT,
    ids_in,
    native,
    stridefuzz,
    summary_of,
    with_status,
    write_case,
    write_program,
)

ESCAPE = "escaped-factory"
SOUND = ROOT / "corpus" / "symbolic_shapes.sfz"


@pytest.mark.parametrize(
    "call",
    [
        'aten.from_file.default("made.txt", True, 8, dtype=torch.uint8)',
        'debugprims.load_tensor.default("made.txt", [1], [1], dtype=torch.uint8, device=x.device)',
        '_c10d_functional.all_reduce.default(x, "sum", "0")',
        "aten.__class__.default(x)",
    ],
    ids=lambda call: call.partition("(")[0],
)
def test_a_program_may_only_compute(tmp_path, call):
    write_program(tmp_path / "p.sfz", f"input x: float32[2]\ny = {call}\noutput y")
    done = stridefuzz("replay", "p.sfz", "--pipeline", "native", cwd=tmp_path)
    assert (done.returncode, done.stderr[:8]) == (2, "p.sfz:3:")
    assert os.listdir(tmp_path) == ["p.sfz"]


def test_merged_code_runs_only_when_it_is_trusted(tmp_path):
    theirs, ours, flag = tmp_path / "theirs", tmp_path / "ours", tmp_path / "ran"
    options = ("--pipeline", "aot_eager", "--shapes", "static")
    summary_of("check", theirs, SILENT / "unseeded.py", *options)
    with sqlite3.connect(theirs / "campaign.db") as database:
        database.execute(
            "UPDATE files SET content = replace(content, 'import torch', ?)",
            [f"import torch; open({str(flag)!r}, 'w')"],
        )
    summary_of("merge", ours, theirs)
    night = ("--ops", "neg", "--calls", 1, "--programs", 3, "--seed", 1, *options)
    (finding,) = summary_of("run", ours, *night)["findings"]
    assert "--trust-merged" in finding["remark"]
    assert stridefuzz("replay", ours, *options).returncode == 4
    (tmp_path / "alone").mkdir()
    shutil.copy(theirs / "campaign.db", tmp_path / "alone")
    shutil.copytree(ours / "findings", tmp_path / "loose")
    for path in (ours / finding["repro"], tmp_path / "alone", tmp_path / "loose"):
        assert stridefuzz("replay", path, *options).returncode == 4
    assert summary_of("run", tmp_path / "alone", *night)["findings"][0]["remark"]
    assert not flag.exists()
    assert stridefuzz("replay", ours, *options, "--trust-merged").returncode == 1
    assert flag.exists()


def test_a_users_own_folder_runs_wherever_it_is_moved_and_tells_nobody_its_paths(
    tmp_path, monkeypatch
):
    case = write_case(
        tmp_path / "my models" / "case.py",
        """
        import helper

        def program(x):
            return helper.first(x)

        def make_inputs():
            return [(torch.ones(2),)]
        """,
    )
    write_case(
        case.with_name("helper.py"), "first = lambda x: x[9 * torch.compiler.is_compiling()]"
    )
    options = ("--pipeline", "aot_eager", "--shapes", "static")
    (finding,) = summary_of("check", tmp_path / "out", case, *options)["findings"]
    issue = (tmp_path / "out" / finding["issue"]).read_text().partition("### Versions")[0]
    assert 'File "torch/' in issue and "helper.py" in issue
    assert not re.search(r"""["' ]/\w""", issue) and "my models" not in issue

    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert stridefuzz("replay", moved, *options).returncode == 1
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    done = stridefuzz("replay", moved, *options)
    assert done.returncode == 4 and "--trust-merged" in done.stdout


def test_a_known_file_of_the_users_is_never_overwritten(tmp_path):
    text = "# Mine.\nroll-stride  reported in May\n"
    (tmp_path / "known.txt").write_text(text)
    escapes = with_status(native(tmp_path, ESCAPE), "new")
    assert (tmp_path / "known.txt").read_text() == text
    assert ids_in(native(tmp_path / "next", ESCAPE, "--known", tmp_path)) == [] != list(escapes)

    with (tmp_path / "next" / "known.txt").open("a") as known:
        known.write("take-stride  added by hand\n")
    native(tmp_path / "next", ESCAPE)
    assert "added by hand" in (tmp_path / "next" / "known.txt").read_text()


def test_output_goes_through_a_link_or_a_pipe(tmp_path):
    (tmp_path / "link.xml").symlink_to("real.xml")
    replay = ("replay", SOUND, "--pipeline", "native", "--junit")
    assert stridefuzz(*replay, tmp_path / "link.xml").returncode == 0
    assert (tmp_path / "link.xml").is_symlink()
    assert ElementTree.parse(tmp_path / "real.xml").find(".//testcase") is not None
    printed = stridefuzz(*replay, "/dev/stdout").stdout
    assert printed.startswith("ok") and "<testcase" in printed


def test_known_findings_may_come_through_a_pipe(tmp_path):
    native(tmp_path / "first", ESCAPE)
    options = [*map(str, QUICK), "--seed=1", "--jobs=1", f"--fault={ESCAPE}", "--out=second"]
    command = ["bash", "-c", '"$@" --known <(cat first/known.txt)', "-", BINARY, "run", *options]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0


def test_an_unknown_id_gets_a_warning(tmp_path):
    (tmp_path / "known.txt").write_text("roll-stride\nrol-stride\n")
    done = stridefuzz("replay", SOUND, "--pipeline", "native", "--known", tmp_path / "known.txt")
    assert done.returncode == 0
    assert "rol-stride" in done.stderr and "roll-stride" not in done.stderr


def test_an_import_that_hangs_is_named(tmp_path):
    (tmp_path / "slow.py").write_text("import time\ntime.sleep(600)\n")
    options = ("--pipeline", "fake", "--timeout", "1s", "--import", tmp_path / "slow.py")
    done = stridefuzz("replay", SOUND, *options)
    assert done.returncode in (2, 3)
    assert "slow.py" in done.stderr


def test_a_backend_may_have_a_hyphen_in_its_name(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import torch\ntorch._dynamo.register_backend(lambda graph, inputs: graph, 'my-backend')\n"
    )
    options = ("--pipeline", "backend:my-backend", "--import", tmp_path / "mine.py")
    assert stridefuzz("replay", SOUND, *options, "--shapes", "static").returncode == 0
