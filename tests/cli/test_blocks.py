"""The source blocks, and the simulator's view of a GPU's own graph."""

from conftest import campaign, run_script, stridefuzz, write_program

# It is less than one rounding error of bfloat16.
SCALES_HALVES = """
    from torch._inductor import lowering
    from torch._inductor.virtualized import ops

    usual = lowering.lowerings[aten.add.Tensor]
    def add(*args, **kwargs):
        x = usual(*args, **kwargs)
        if x.get_dtype() != torch.bfloat16:
            return x
        return lowering.make_pointwise(lambda y: ops.mul(y, ops.constant(1.004, torch.float32)))(x)
    lowering.lowerings[aten.add.Tensor] = add
"""
SPOILS_PADDED_PRODUCTS = """
    from torch._inductor.fx_passes import pad_mm

    mm, pad_mm.pad_mm = pad_mm.pad_mm, lambda *args, **kwargs: mm(*args, **kwargs) + 1
"""
PRODUCT = """
    option force_shape_pad=True
    input x: float32[5, 7]
    input w: float32[7, 3]
    y = aten.mm.default(x, w)
    z = aten.sum.default(y)
    output z
"""


def test_blocks_go_only_to_the_pipelines_that_generate_kernels(tmp_path):
    options = ("--pipeline", "fake,triton", "--source", "blocks", "--shapes", "static")
    summary = campaign(tmp_path, *options, "--programs", 3, inconclusive=True)
    assert summary["pipelines"]["triton"]["compared"] == 3 and "fake" not in summary["pipelines"]
    assert summary["pipelines"]["triton"]["calls"] > 12


def test_an_error_that_a_blocks_ends_hide_is_found_in_its_kernel(tmp_path, patched_python):
    python = patched_python(SCALES_HALVES)
    options = ("--pipeline", "inductor", "--source", "blocks", "--shapes", "static")
    options += ("--forward-only", "--programs", 4, "--max-findings", 1, "--python", python)
    summary = campaign(tmp_path, *options)
    (finding,) = summary["findings"]
    assert finding["kernel"] and finding["id"].endswith("-value-inductor-kernel")
    assert summary["pipelines"]["inductor"]["kernels"] > 0
    repro = tmp_path / finding["repro"]
    assert (run_script(repro, python).returncode, run_script(repro).returncode) == (1, 0)


def test_a_pattern_that_only_a_gpu_gets_is_reached_when_the_graph_moves_early(
    tmp_path, patched_python
):
    program = write_program(tmp_path / "product.sfz", PRODUCT)
    replay = ("replay", program, "--device", "cpu", "--pipeline", "triton", "--shapes", "static")
    early = ("--option", "simulator.early=True")
    spoilt = ("--python", patched_python(SPOILS_PADDED_PRODUCTS))
    codes = [stridefuzz(*replay, *x).returncode for x in (early, spoilt, early + spoilt)]
    assert codes == [0, 0, 1]


def test_a_program_that_is_refused_early_is_checked_late(tmp_path, patched_python):
    python = patched_python(
        """
        from torch._inductor import compile_fx, config

        usual = compile_fx._recursive_joint_graph_passes
        def passes(*args, **kwargs):
            if not config.joint_graph_constant_folding:
                raise RuntimeError("only an early graph is compiled so")
            return usual(*args, **kwargs)
        compile_fx._recursive_joint_graph_passes = passes
        """
    )
    options = ("--pipeline", "triton", "--source", "nests", "--shapes", "static", "--forward-only")
    tally = campaign(tmp_path, *options, "--programs", 10, "--python", python)["pipelines"][
        "triton"
    ]
    assert tally["refused"] > 0 and tally["compared"] == 10
