"""One build drives PyTorch 2.1.2, whose bugs will never be fixed and so can be expected."""

from pathlib import Path

from conftest import ROOT, campaign, run_script, stridefuzz, summary_of

OLD = ROOT / "deps" / "torch-2.1.2" / "bin" / "python"

PROGRAMS = {
    "pad": "return torch.nn.functional.pad(x, (1, 1, 1, 1), mode='reflect')",
    "fill": "x[0, 0, 0].expand(3, 5).fill_(1.5)\n    return x + 1",
    "sound": "return (x * 2).flatten(1)",
}
MAKE_INPUTS = """
def make_inputs():
    torch.manual_seed(0)
    return [(torch.randn(n, 4, 5, 3).permute(0, 3, 1, 2),) for n in (2, 3)]
"""


def test_a_campaign_skips_and_counts_what_the_release_lacks(tmp_path):
    pipelines = "fake,decomp,functionalize,make_fx,pre_dispatch,aot_eager,export"
    summary = campaign(tmp_path, "--python", OLD, "--pipeline", pipelines, "--programs", 100)
    assert summary["torch"].startswith("2.1.2")
    assert summary["valid"] >= 70  # It lacks many CPU kernels for half precision.
    assert "aten.rms_norm.default" in summary["operators"]["missing"]
    assert summary["pipelines"]["export (dynamic)"]["skipped"] > 0
    assert summary["pipelines"]["fake"]["compared"] >= 60


def test_its_known_bugs_are_caught_and_blamed(tmp_path):
    files = [tmp_path / f"{name}.py" for name in PROGRAMS]
    for file, body in zip(files, PROGRAMS.values()):
        file.write_text(f"import torch\ndef program(x):\n    {body}{MAKE_INPUTS}")
    options = ("--python", OLD, "--pipeline", "fake,aot_eager,export")
    summary = summary_of("check", tmp_path / "out", *files, *options)
    found = {file.stem: set() for file in files}
    for case in summary["cases"]:
        found[Path(case["file"]).stem].update(case["findings"])
    assert found["pad"] == {"pad2d_common-stride-meta"}
    assert "aten.reflection_pad2d.default" in {finding["op"] for finding in summary["findings"]}
    assert "expand-value-functionalize" in found["fill"]
    assert found["sound"] == set()
    shown = run_script(tmp_path / "out" / summary["findings"][0]["repro"], OLD)
    assert shown.stderr.endswith("MISMATCH\n")


def test_replay_skips_a_program_with_a_later_operator(tmp_path):
    path = tmp_path / "rms.sfz"
    path.write_text(
        "stridefuzz program 1\ninput x: float32[2]\ny = aten.rms_norm.default(x, [2])\noutput y\n"
    )
    done = stridefuzz("replay", path, "--python", OLD, "--pipeline", "fake")
    assert done.returncode == 4
    assert "this PyTorch has no aten.rms_norm.default" in done.stdout
