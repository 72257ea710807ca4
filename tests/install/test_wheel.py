"""The file that `make wheel` writes, outside the checkout, in the oldest and the newest PyTorch."""

import json
import os
import textwrap

import pytest

from conftest import BINARY, ROOT
from installs import NEWEST, attempt, new_environment, run, the_wheel

OLDEST = ROOT / "deps" / "torch-2.4.1"
DRIVEN = ROOT / "deps" / "torch-2.1.2" / "bin" / "python"
QUICK = ("--device", "cpu", "--jobs", 1, "--seed", 1, "--shapes", "static")

WRONG_RULE = """
    import torch
    from torch._decomp import decomposition_table
    decomposition_table[torch.ops.aten.tanh.default] = lambda x: torch.sin(x)
"""
NARROW_FIX = """
    import torch
    from torch._decomp import decomposition_table
    rule = lambda x: x.tanh() if x.is_contiguous() else x.sin()
    decomposition_table[torch.ops.aten.tanh.default] = rule
"""
CASE = """
    import torch
    def program(x):
        return x.tanh() + 1
    def make_inputs():
        return [(torch.randn(3, 4),)]
"""
SCRIPT = """
    import torch
    def backend(graph, inputs):
        for node in graph.graph.nodes:
            if node.target is torch.tanh:
                node.target = torch.sin
        graph.recompile()
        return graph
    torch.compile(lambda x: torch.tanh(x) + 1, backend=backend)(torch.randn(3, 4))
"""
# Its function is saved with its globals, which the other process's __main__ lacks.
HEALTHY = """
    import stridefuzz, torch
    import torch.nn.functional as F
    def f(x):
        return F.relu(x)
    print(stridefuzz.check(f, torch.randn(2), pipelines="aot_eager"))
"""


def written(path, text):
    path.write_text(textwrap.dedent(text))
    return path


def with_the_wheel(folder, **where):
    environment = new_environment(folder / "nouvel été", **where)
    before = run(environment / "bin" / "pip", "freeze").splitlines()
    run(environment / "bin" / "pip", "install", the_wheel())
    after = run(environment / "bin" / "pip", "freeze").splitlines()
    assert {x.split()[0].split("==")[0] for x in {*before} ^ {*after}} <= {
        "stridefuzz",
        "cloudpickle",
    }
    return environment / "bin"


@pytest.fixture(scope="module", autouse=True)
def own_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        patch.chdir(tmp_path_factory.mktemp("elsewhere"))
        yield


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    return with_the_wheel(tmp_path_factory.mktemp("newest"), sees=NEWEST)


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    (packages,) = OLDEST.glob("lib/python3.??/site-packages")
    python = OLDEST / "bin" / "python"
    return with_the_wheel(tmp_path_factory.mktemp("oldest"), python=python, sees=packages)


@pytest.fixture(params=["oldest", "newest"])
def either(request):
    return request.getfixturevalue(request.param)


def summary_in(out):
    return json.loads((out / "summary.json").read_text())


def test_it_needs_only_glibc_and_libstdcxx():
    said = " ".join(run(ROOT / "deps/wheel/bin/auditwheel", "show", the_wheel()).split())
    assert 'consistent with the following platform tag: "manylinux_' in said
    assert "torch" not in said


def test_a_bug_is_found_replayed_and_a_narrow_fix_refused(either, tmp_path):
    command, out = either / "stridefuzz", tmp_path / "out"
    planted = ("--import", written(tmp_path / "wrong.py", WRONG_RULE))
    aim = ("--pipeline", "decomp", "--ops", "aten.tanh.default", "--max-findings", 1)
    run(command, "run", *QUICK, *planted, *aim, "--programs", 30, "--out", out, code=1)
    (finding,) = summary_in(out)["findings"]
    assert finding["op"] == "aten.tanh.default"
    assert "still fails" in run(command, "replay", out, *planted, code=1)
    fix = ("--patch", written(tmp_path / "narrow.py", NARROW_FIX), "--pipeline", "decomp")
    verified = ("--time", "5m", "--out", tmp_path / "verified")
    run(command, "verify", out / "findings" / finding["id"], *planted, *fix, *verified, code=1)
    assert "contiguous inputs" not in summary_in(tmp_path / "verified")["findings"][0]["condition"]
    case = written(tmp_path / "case.py", CASE)
    assert "tanh" in run(command, "check", case, *planted, "--pipeline", "decomp", code=1)


def test_watch_names_the_line_and_the_api_runs(either, tmp_path):
    script = written(tmp_path / "script.py", SCRIPT)
    out = tmp_path / "out"
    run(either / "stridefuzz", "watch", "--out", out, "--", either / "python", script, code=1)
    assert {x["source"]["line"] for x in summary_in(out)["findings"]} == {9}
    assert run(either / "python", written(tmp_path / "healthy.py", HEALTHY)) == "[]\n"


def test_the_pytest_plugin_is_found(newest):
    where = {"PYTHONPATH": os.path.dirname(os.path.dirname(pytest.__file__))}
    assert "--stridefuzz" in run(newest / "python", "-m", "pytest", "-h", env=os.environ | where)


def test_each_release_gives_its_own_operators(oldest, newest):
    old, new = (set(run(x / "stridefuzz", "ops").split()) for x in (oldest, newest))
    assert len(old) > 1000
    assert "aten.hash_tensor.default" in new - old
    assert new == set(run(BINARY, "ops").split())


def test_it_drives_the_oldest_release_that_has_a_compiler(newest, tmp_path):
    options = ("--python", DRIVEN, "--pipeline", "fake", "--programs", 60, "--out", tmp_path)
    assert attempt(newest / "stridefuzz", "run", *QUICK, *options).returncode in (0, 1)
    assert summary_in(tmp_path)["torch"].startswith("2.1.2")
    assert summary_in(tmp_path)["valid"] >= 55


def test_a_seed_gives_the_programs_of_the_full_build(newest, tmp_path):
    options = ("--pipeline", "functionalize", "--programs", 60, "--keep-programs")
    programs = []
    for name, command in (("wheel", newest / "stridefuzz"), ("full", BINARY)):
        attempt(command, "run", *QUICK, *options, "--out", tmp_path / name)
        programs.append({x.name: x.read_text() for x in (tmp_path / name / "programs").iterdir()})
    assert len(programs[0]) == 60
    assert programs[0] == programs[1]


@pytest.mark.parametrize(
    "asked",
    [
        ("run", "--pipeline", "fake,native", "--out", "out"),
        ("run", "--fault", "dropped-mutation", "--out", "out"),
        ("run", "--device", "cuda-mock", "--out", "out"),
        ("trace", ROOT / "corpus" / "tangent_layout.sfz"),
    ],
)
def test_what_it_lacks_is_said_in_a_line(newest, asked):
    done = attempt(newest / "stridefuzz", *asked)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (3, "")
    assert "run `make` in a checkout" in line


def test_doctor_names_the_path(newest):
    said = run(newest / "stridefuzz", "doctor", "--pipeline", "fake")
    assert "operators in Python" in said
    assert str(newest) in said


def test_a_missing_or_broken_pytorch_gets_one_line(tmp_path):
    command = with_the_wheel(tmp_path) / "stridefuzz"
    case = written(tmp_path / "case.py", CASE)
    asked = [("run", "--out", "out"), ("run", "--ops", "roll", "--out", "out"), ("check", case)]
    for cause in ("torch", "libtorch_cpu.so: file too short"):
        for words in [*asked, ("ops",)]:
            done = attempt(command, *words)
            (line,) = done.stderr.splitlines()
            assert (done.returncode, cause in line) == (3, True), line
        assert cause in run(command, "doctor", code=3)
        (packages,) = command.parents[1].glob("lib/*/site-packages")
        (packages / "torch").mkdir(exist_ok=True)
        written(packages / "torch" / "version.py", "__version__ = '9.9.0'")
        written(
            packages / "torch" / "__init__.py", "raise OSError('libtorch_cpu.so: file too short')"
        )


def test_a_full_build_goes_on_after_an_upgrade(tmp_path):
    written(tmp_path / "version.py", "__version__ = '9.9.0'")
    upgraded = {"env": os.environ | {"STRIDEFUZZ_TORCH": str(tmp_path)}}
    said = run(BINARY, "doctor", "--pipeline", "fake", **upgraded)
    assert "holds 9.9.0: run `make` again" in said
    assert "operators in Python" in said
