"""The pipelines loops and gpu_loops."""

import pytest

from conftest import campaign, kinds_in, reasons_in, run_script, stridefuzz, write_program

DOUBLES_A_FLIP = """
    from torch._inductor import lowering

    usual = lowering.lowerings[torch.ops.prims.rev.default]
    def rev(x, dims):
        is_hit = x.get_device().type == DEVICE
        return lowering.mul(usual(x, dims), 2) if is_hit else usual(x, dims)
    lowering.lowerings[torch.ops.prims.rev.default] = rev
"""
EVERY_KIND_OF_LOOP = """
    bind n=9
    bind n=12
    input x: float32[n, 11] order=[1, 0] requires_grad
    input h: bfloat16[2, 3, 7, 7] channels_last
    input i: int64[5] below=9
    input k: int32[4, 11]
    input e: float32[6] values=[-2.0, -1.0, -0.5, 0.0, 1.0, 2.0]
    a = aten.index_select.default(x, 0, i)
    b = aten.softmax.int(a, 1)
    c, d = aten.var_mean.correction(x, [0])
    f, g = aten.max_pool2d_with_indices.default(h, [3, 3], [2, 2], [1, 1])
    j = aten.cumsum.default(x, 1)
    l, m = aten.sort.stable(k, stable=True, descending=True)
    o = aten.bucketize.Tensor(x, e, right=True)
    p = aten.argmax.default(x)
    q = aten.floor_divide.default(k, -3)
    r = aten.constant_pad_nd.default(x, [2, -1], 1.5)
    s = aten.cat.default([r, r], 0)
    output b tangent
    output c tangent
    output f
    output g
    output j
    output l
    output m
    output o
    output p
    output q
    output s
"""


@pytest.mark.parametrize("screen", ["loops", "gpu_loops"])
def test_a_screen_runs_every_kind_of_loop_as_eager_does(tmp_path, screen):
    program = write_program(tmp_path / "all.sfz", EVERY_KIND_OF_LOOP)
    done = stridefuzz("replay", program, "--device", "cpu", "--pipeline", screen)
    assert done.returncode == 0 and done.stdout.split() == ["ok", str(program), "ok:", "1"]
    options = (
        "--pipeline",
        screen,
        "--source",
        "operators",
        "--shapes",
        "static",
        "--programs",
        16,
    )
    summary = campaign(tmp_path / "out", *options, "--ops", "flip,amax,index_put,cumprod,tril")
    assert summary["pipelines"][screen]["trials"] > 250
    assert "not_when_compiled" not in reasons_in(summary)
    assert "NotEvaluated" not in kinds_in(summary, "refused")


@pytest.mark.parametrize(
    ("screen", "device", "real"), [("loops", "cpu", "inductor"), ("gpu_loops", "cuda", "triton")]
)
def test_a_wrong_lowering_is_reported_in_the_real_pipeline(
    tmp_path, patched_python, screen, device, real
):
    python = patched_python(f"    DEVICE = {device!r}" + DOUBLES_A_FLIP)
    options = ("--pipeline", screen, "--source", "operators", "--ops", "flip", "--forward-only")
    options += ("--shapes", "static", "--programs", 4, "--max-findings", 1, "--python", python)
    (finding,) = campaign(tmp_path, *options)["findings"]
    assert (finding["pipeline"], finding["op"], finding["kind"]) == (
        real,
        "aten.flip.default",
        "value",
    )
    assert run_script(tmp_path / finding["repro"]).returncode == 0
