import ast
import subprocess

import pytest

from conftest import PYTHON, WRONG_FAKE_TANH, campaign, rule, run_script, stridefuzz

QUIET = ("--pipeline", "decomp", "--ops", "neg")


@pytest.mark.usefixtures("cold_start")
def test_a_campaign_hands_back_repros_of_real_bugs(tmp_path):
    out = tmp_path / "nuit d'été"
    pipelines = "fake,decomp,relayout,native,functionalize,make_fx,pre_dispatch,aot_eager,export"
    summary = campaign(out, "--programs", 40, "--jobs", 2, "--pipeline", pipelines)
    assert summary["version"] == 1
    assert summary["programs"] == 40
    assert summary["nodes"] > summary["valid"] >= 38
    assert {label.split()[0] for label in summary["pipelines"]} == set(pipelines.split(","))
    findings = summary["findings"]
    assert len({finding["id"] for finding in findings}) == len(findings) >= 2
    for finding in findings:
        source = (out / finding["repro"]).read_text()
        imported = {
            getattr(node, "module", None) or node.names[0].name
            for node in ast.walk(ast.parse(source))
            if isinstance(node, (ast.Import, ast.ImportFrom))
        }
        assert {name.split(".")[0] for name in imported} <= {"sys", "traceback", "torch"}
        assert len([line for line in source.splitlines() if line]) <= 40
        assert 0 < finding["first_seen_s"] <= summary["cpu_seconds"]
        assert finding["hits"] >= 1
    shown = run_script(out / findings[0]["repro"])
    assert shown.returncode == 1
    assert shown.stdout.startswith("eager:")


def test_programs_do_not_depend_on_jobs(tmp_path):
    def programs(name, *args):
        summary = campaign(tmp_path / name, *QUIET, "--programs", 30, "--keep-programs", *args)
        files = sorted((tmp_path / name / "programs").iterdir())
        return summary["programs_digest"], [file.read_text() for file in files]

    digest, texts = programs("one")
    assert len(set(texts)) == 30
    assert programs("three", "--jobs", 3) == (digest, texts)


def test_guidance_reaches_more_with_as_many_calls(tmp_path):
    options = ("--pipeline", "decomp", "--ops", "neg,sin,relu,add", "--calls", 4, "--programs", 150)
    guided = campaign(tmp_path / "guided", *options)["coverage"]
    unguided = campaign(tmp_path / "unguided", *options, "--unguided")["coverage"]
    assert guided["cells"] > 1.2 * unguided["cells"] > 0
    assert guided["pairs"] > unguided["pairs"] > 0


@pytest.mark.parametrize(
    ("pipeline", "patch"), [("fake", WRONG_FAKE_TANH), ("decomp", rule("x.tanh().contiguous()"))]
)
def test_no_view_beside_an_operator_is_blamed(tmp_path, patched_python, pipeline, patch):
    options = ("--ops", "aten.tanh.default", "--pipeline", pipeline, "--forward-only")
    summary = campaign(tmp_path, *options, "--programs", 40, "--python", patched_python(patch))
    assert summary["valid"] >= 38
    assert {finding["op"] for finding in summary["findings"]} == {"aten.tanh.default"}


def test_plain_arithmetic_gives_no_wrong_values(tmp_path):
    args = ("--ops", "relu,add,mul,sum", "--pipeline", "aot_eager", "--programs", 20)
    summary = campaign(tmp_path, *args)
    assert summary["pipelines"]["aot_eager"]["compared"] >= 19
    assert [f for f in summary["findings"] if f["kind"] == "value" and f["op"]] == []


def test_a_pytorch_without_dynamo_is_still_checked(tmp_path, patched_python):
    python = patched_python("""
        import torch._dynamo.eval_frame as frame
        frame.is_dynamo_supported = lambda: False
        torch.compile = None
    """)
    options = ("--pipeline", "fake,export", "--ops", "roll", "--programs", 30, "--python", python)
    summary = campaign(tmp_path, *options, inconclusive=True)
    assert summary["pipelines"]["export"]["skipped"] > 0
    assert summary["pipelines"]["fake"]["compared"] > 20
    assert summary["unconfirmed"] == []


def test_a_campaign_that_could_see_nothing_fails(tmp_path, patched_python):
    blind = patched_python("torch.compile = lambda program, **options: program")
    done = stridefuzz(
        "run", "--python", blind, "--pipeline", "aot_eager", "--jobs", 1, "--out", tmp_path
    )
    assert done.returncode == 3
    assert "aot_eager did not show a planted mismatch" in done.stderr


def test_a_pipeline_that_is_lacking_is_skipped_and_counted(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    one_batch = ("--ops", "neg", "--forward-only", "--programs", 4)
    summary = campaign(tmp_path, "--pipeline", "decomp,inductor", *one_batch, inconclusive=True)
    tally = summary["pipelines"]["inductor"]
    assert (tally["compared"], tally["refused"], tally["skipped"], tally["calls"]) == (0, 0, 4, 0)
    assert summary["findings"] == []
    alone = stridefuzz("run", "--pipeline", "inductor", "--jobs", 1, "--out", tmp_path)
    assert alone.returncode == 3
    assert "no-such-compiler" in alone.stderr


def test_on_a_gpu_the_repros_run_there(tmp_path):
    probe = [PYTHON, "-c", "import sys, torch; sys.exit(not torch.cuda.is_available())"]
    if subprocess.run(probe).returncode != 0:
        pytest.skip("needs a GPU")
    summary = campaign(tmp_path, "--device", "cuda", "--programs", 60)
    assert summary["device"] == "cuda"
    assert summary["valid"] >= 54
    assert summary["findings"]
    for finding in summary["findings"]:
        assert 'device="cuda"' in (tmp_path / finding["repro"]).read_text()
