"""action.yml and the example workflows, on a small stand-in for GitHub's runner."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from conftest import PYTHON, ROOT
from installs import run, the_wheel

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
EXAMPLES = ROOT / "examples" / "github"
QUICK = "pipeline = decomp\nshapes = static\nops = aten.tanh.default\ncalls = 1\nprograms = 10\n"
QUICK += "device = cpu\njobs = 1\nseed = 1\nforward-only = yes\n"
HOSTILE_RULE = """
import torch
from torch._decomp import decomposition_table
def rule(x):
    raise RuntimeError("100% <img src=x> | ##[error]no\\n::error::no")
decomposition_table[torch.ops.aten.tanh.default] = rule
"""


def value_of(expression, context):
    """Knows names, strings, ==, != and &&."""

    def term(text):
        return text.strip("'") if text.startswith("'") else context.get(text, "")

    if " && " in expression:
        return all(value_of(part, context) for part in expression.split(" && "))
    if " " not in expression:
        return term(expression)
    left, sign, right = expression.split(" ")
    return (term(left) == term(right)) == (sign == "==")


def expanded(text, context):
    return re.sub(r"\$\{\{ (.*?) \}\}", lambda x: value_of(x[1], context), text)


class Job:
    """One run of the action. `caches` is what GitHub keeps between jobs: folders, by key."""

    def __init__(self, workspace, caches, inputs, action_path=ROOT):
        self.workspace, self.caches = workspace, caches
        self.temp = Path(tempfile.mkdtemp(dir=workspace.parent))
        self.log, self.has_failed, self.artifacts = "", False, []
        given = {name: x["default"] for name, x in ACTION["inputs"].items()} | inputs
        self.context = {
            f"inputs.{x}": str(y).lower() if y is True else str(y) for x, y in given.items()
        }
        self.context |= {
            "always()": True,
            "runner.temp": str(self.temp),
            "github.run_id": self.temp.name,
        }
        self.variables = os.environ | {
            "RUNNER_TEMP": str(self.temp),
            "XDG_STATE_HOME": str(self.temp),
            "GITHUB_ACTION_PATH": str(action_path),
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "GITHUB_STEP_SUMMARY": str(self.temp / "page"),
        }
        for step in ACTION["runs"]["steps"]:
            condition = step.get("if", "'yes'")
            if value_of(condition, self.context) and (
                not self.has_failed or "always()" in condition
            ):
                outputs = self.use(step) if "uses" in step else self.run(step)
                self.context |= {
                    f"steps.{step.get('id')}.outputs.{x}": y for x, y in outputs.items()
                }

    def run(self, step):
        assert "${{" not in step["run"]
        (self.temp / "output").write_text("")
        own = {name: expanded(text, self.context) for name, text in step.get("env", {}).items()}
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command, cwd=self.workspace, env=self.variables | own, **streams)
        self.log += done.stdout
        self.has_failed |= done.returncode != 0
        return dict(x.split("=") for x in (self.temp / "output").read_text().splitlines())

    def use(self, step):
        given = {name: expanded(str(text), self.context) for name, text in step["with"].items()}
        path = self.workspace / given["path"]
        if step["uses"].startswith("actions/cache/restore@"):
            start = given.get("restore-keys", given["key"])
            keys = [key for key in self.caches if key.startswith(start)]
            if keys:
                shutil.copytree(self.caches[keys[-1]], path)
            return {"cache-hit": str(given["key"] in keys).lower()}
        if step["uses"].startswith("actions/cache/save@") and path.exists():
            self.caches[given["key"]] = shutil.copytree(
                path, self.temp / f"cache-{len(self.caches)}"
            )
        elif path.exists():
            self.artifacts += os.listdir(path)
        return {}

    def commands(self):
        """The lines that the runner would obey."""
        obeyed = re.sub(r"(?ms)^::stop-commands::(\S+)$.*?^::\1::$", "", self.log)
        return [x for x in obeyed.splitlines() if x.lstrip().startswith("::") or "##[" in x]

    def page(self):
        return (self.temp / "page").read_text()


def steps_of(example):
    return yaml.safe_load((EXAMPLES / example).read_text())["jobs"]["fuzz"]["steps"]


def workspace_with(folder, settings):
    shutil.copytree(ROOT / "examples" / "nightly", folder)
    (folder / "hostile.py").write_text(HOSTILE_RULE)
    with (folder / "campaign.conf").open("a") as file:
        file.write(QUICK + settings)
    return folder


def test_actionlint_takes_the_examples_and_the_actions_steps(tmp_path):
    run("git", "init", tmp_path)
    workflows = shutil.copytree(EXAMPLES, tmp_path / ".github" / "workflows")
    (tmp_path / ".stridefuzz").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path / ".stridefuzz")
    # It reads an action's inputs, and not its steps.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    as_workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (workflows / "action.yml").write_text(yaml.safe_dump(as_workflow))
    lint = ROOT / "deps" / "actionlint" / "bin" / "actionlint"
    assert run(lint, cwd=tmp_path) == ""
    (workflows / "gate.yml").write_text(
        (EXAMPLES / "gate.yml").read_text() + "          tiem: 1m\n"
    )
    assert "tiem" in run(lint, cwd=tmp_path, code=1)


def test_the_nightly_job_fails_only_on_news_and_findings_stay_text(tmp_path):
    # In the checkout's place: `make wheel` notes that it has run, and gives the wheel under test.
    source = tmp_path / "source"
    source.mkdir()
    (source / "Makefile").write_text(f"wheel:\n\techo built\n\tcp -r '{the_wheel().parent}' dist\n")
    inputs, caches, nights = steps_of("nightly.yml")[-1]["with"] | {"python": PYTHON}, {}, []
    for name in ("first night", "second night"):
        workspace = workspace_with(tmp_path / name, "import = hostile.py\n")
        checkout = shutil.copytree(source, workspace / ".stridefuzz")
        nights.append(Job(workspace, caches, inputs, checkout))
    first, second = nights
    assert [x.has_failed for x in nights] == [True, False], second.log
    assert ["echo built" in x.log for x in nights] == [True, False]
    assert "1 new, 0 regressed, 0 fixed, 0 known" in first.page()
    assert "0 new, 0 regressed, 0 fixed, 1 known" in second.page()
    assert "report.html" in first.artifacts
    (annotation,) = first.commands()
    assert annotation.startswith("::error title=tanh-")
    assert "100%25 <img src=x>" in annotation
    assert "<img" not in first.page().replace("\\<", "")
    assert second.commands() == []


@pytest.mark.parametrize(("inconclusive", "fails"), [("fail", True), ("warn", False)])
def test_a_run_that_compares_nothing_is_not_passed_in_silence(tmp_path, inconclusive, fails):
    workspace = workspace_with(tmp_path / "work", "profile = nothing.profile\n")
    (workspace / "nothing.profile").write_text("version = 1\nleave-out = tanh\n")
    inputs = {"python": PYTHON, "config": "campaign.conf", "wheel": the_wheel()}
    job = Job(workspace, {}, inputs | {"inconclusive": inconclusive})
    assert job.context["steps.fuzz.outputs.exit-code"] == "4", job.log
    assert (job.has_failed, len(job.commands())) == (fails, 0 if fails else 1)


def test_a_missing_pytorch_fails_the_job_and_inputs_stay_text(tmp_path):
    workspace = workspace_with(tmp_path / "work", "")
    inputs = {"python": "$(touch here)", "wheel": the_wheel(), "inconclusive": "warn"}
    job = Job(workspace, {}, inputs)
    assert job.has_failed
    assert "$(touch here)" in job.log
    assert not (workspace / "here").exists()


def test_the_gate_fails_on_what_the_branch_breaks(tmp_path):
    workspace = workspace_with(tmp_path / "work", "")
    branch = workspace / "branch"
    run("git", "init", branch)
    for rules in ("", HOSTILE_RULE):
        (branch / "sitecustomize.py").write_text(rules)
        run("git", "add", ".", cwd=branch)
        run("git", "-c", "user.name=test", "-c", "user.email=test", "commit", "-m.", cwd=branch)
    scripts = {step["name"]: step["run"] for step in steps_of("gate.yml") if "run" in step}
    run("bash", "-ec", scripts["Take the diff"], cwd=workspace)
    for side in ("base", "branch"):  # In place of building PyTorch twice.
        python = workspace / f"{side}-env" / "bin" / "python"
        python.parent.mkdir(parents=True)
        python.write_text(f'#!/bin/sh\nPYTHONPATH="{workspace / side}" exec "{PYTHON}" "$@"\n')
        python.chmod(0o755)
    inputs = steps_of("gate.yml")[-1]["with"] | {"config": "campaign.conf", "wheel": the_wheel()}
    job = Job(workspace, {}, inputs)
    assert job.has_failed, job.log
    assert "1 new" in job.page()
    unchanged = Job(workspace, {}, inputs | {"base": inputs["python"], "out": "again"})
    assert not unchanged.has_failed, unchanged.log
