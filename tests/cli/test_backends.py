"""A user's backend or exporter: its profile, its patterns, and what is not its fault."""

import pytest

from conftest import (
    ROOT,
    campaign,
    ids_in,
    kinds_in,
    reasons_in,
    run_script,
    stridefuzz,
    write_case,
)

EXAMPLES = ROOT / "examples"
NUMPY = ("--import", EXAMPLES / "custom_exporter.py", "--pipeline", "exporter:numpy")
FUSION = ("--import", ROOT / "tests" / "extensions" / "fusion_backend.py")
FOUND = "tanh-error-ZeroDivisionError-meta"
STATIC = ("--shapes", "static")
PATTERNS = """
    def swish(x):
        return x * torch.sigmoid(x)

    def dense_relu(bias, x, weight):
        return torch.addmm(bias, x, weight).relu()

    def takes_no_tensor(name):
        return name.upper()
"""
MATCHER = """
    from torch._inductor import pattern_matcher as matcher

    fusions = matcher.PatternMatcherPass()
    difference = matcher.CallFunction(torch.sub, matcher.KeywordArg("x"), matcher.KeywordArg("y"))

    @matcher.register_graph_pattern(matcher.CallFunction(torch.erf, difference), pass_dict=fusions)
    def erf_of_difference(match, x, y):
        pass

    torch._dynamo.register_backend(lambda graph, inputs: graph, name="matching")
"""
COARSE = """
    import stridefuzz

    def scaled(factor):
        return lambda exported: lambda *xs: torch.utils._pytree.tree_map(
            lambda y: y * factor, exported.module()(*xs)
        )

    stridefuzz.register_exporter("near", scaled(1.005))
    stridefuzz.register_exporter("far", scaled(1.2))
"""


def test_an_exporter_gets_only_what_its_profile_allows_and_what_it_declines_is_listed(tmp_path):
    profile = ("--profile", EXAMPLES / "custom_exporter.profile")
    summary = campaign(tmp_path, *NUMPY, *profile, "--programs", 40, "--keep-programs")
    assert ids_in(summary) == ["sub-value-exporter.numpy"]
    assert "aten.sin.default" in kinds_in(summary, "declined")
    assert set(summary["pipelines"]) == {"exporter:numpy"}
    text = "".join(path.read_text() for path in (tmp_path / "programs").iterdir())
    calls = {line.split("aten.")[1].split(".")[0] for line in text.splitlines() if "aten." in line}
    assert calls == {"add", "sub", "tanh", "sin"} and "float64" not in text
    assert run_script(tmp_path / summary["findings"][0]["repro"]).stderr.endswith("MISMATCH\n")


def test_a_profiles_tolerance_passes_a_coarse_target_and_not_a_wrong_one(tmp_path):
    profile = tmp_path / "my profile.conf"
    profile.write_bytes(b"\xef\xbb\xbftolerance = 1e-2\r\n\r\ndtypes = float32\r\nviews = no\r\n")
    exporters = ("--import", write_case(tmp_path / "coarse.py", COARSE), "--profile", profile)
    both = ("--pipeline", "exporter:near,exporter:far", "--ops", "exp.default", "--calls", 1)
    summary = campaign(tmp_path / "out", *exporters, *both, *STATIC, "--programs", 3)
    assert {x["pipeline"] for x in summary["findings"]} == {"exporter:far"}
    assert "tolerated" in reasons_in(summary)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("dtypes = float32, float31", "unknown dtype 'float31'"),
        ("leave-out = sofmax", "unknown operator 'sofmax'"),
        ("tolerance = 2", "a number from 0 up to 1"),
        ("writes = seldom", "true or false"),
        ("colour = red", "unknown setting 'colour'"),
        ("version = 2", "format version 2"),
    ],
)
def test_a_wrong_profile_gets_its_line(tmp_path, line, words):
    (tmp_path / "profile").write_text(f"# A comment\n{line}\n")
    done = stridefuzz("run", *NUMPY, "--profile", tmp_path / "profile", "--out", tmp_path / "out")
    assert done.returncode == 2 and "profile:2: " in done.stderr and words in done.stderr


def test_small_functions_are_missed_nearly_until_both_fusions_go_wrong(tmp_path):
    patterns = ("--corpus", write_case(tmp_path / "patterns.py", PATTERNS))
    options = ("--pipeline", "backend:fusion", *STATIC, "--ops", "neg", "--forward-only")
    out = tmp_path / "out"
    done = stridefuzz(
        "run", *FUSION, *patterns, *options, "--seed=1", "--jobs=1", "--programs=32", "--out", out
    )
    assert "Not aiming at takes_no_tensor" in done.stderr
    found = sorted(path.name for path in (out / "findings").iterdir())
    assert found == ["mul-value-backend.fusion", "relu-value-backend.fusion"]


def test_a_pattern_of_the_pattern_matcher_is_read(tmp_path):
    backend = (
        "--import",
        write_case(tmp_path / "own.py", MATCHER),
        "--pipeline",
        "backend:matching",
    )
    out = tmp_path / "out"
    campaign(out, *backend, *STATIC, "--programs", 9, "--keep-programs")
    programs = [path.read_text() for path in (out / "programs").iterdir()]
    assert any("aten.sub" in text and "aten.erf" in text for text in programs)


def test_a_cause_of_pytorchs_own_is_listed_apart_unless_it_was_asked_for(tmp_path, patched_python):
    bug = """
        from torch._subclasses.fake_impls import op_implementations_dict
        source = compile("lambda *_: 1 // 0", torch.__file__, "eval")  # As if it were PyTorch's.
        op_implementations_dict[aten.tanh.default] = eval(source)
    """
    common = ("--python", patched_python(bug), *FUSION, *STATIC, "--ops", "tanh.default")
    common += ("--calls", 1, "--programs", 4, "--forward-only")
    apart = campaign(tmp_path / "apart", *common, "--pipeline", "backend:fusion")
    assert not apart["findings"] and FOUND in kinds_in(apart, "pytorchs_own")
    asked = campaign(tmp_path / "asked", *common, "--pipeline", "fake,backend:fusion")
    assert FOUND in ids_in(asked)


def test_onnx_finds_a_wrong_translation_and_names_what_the_runtime_lacks(tmp_path, tests_python):
    planted = write_case(
        tmp_path / "planted.py",
        """
        import onnxscript
        onnxscript.opset18.Sinh = onnxscript.opset18.Cosh
        """,
    )
    (tmp_path / "profile").write_text("dtypes = float32, float64\nviews = false\n")
    options = ("--python", tests_python, "--import", planted, "--profile", tmp_path / "profile")
    ops = ("--ops", "sinh.default,linalg_matrix_exp.default", "--calls", 1, "--programs", 8)
    summary = campaign(tmp_path / "out", "--pipeline", "onnx", *STATIC, *options, *ops)
    assert ids_in(summary) == ["sinh-value-onnx"]
    assert "aten.linalg_matrix_exp.default" in kinds_in(summary, "declined")
    assert (
        "stridefuzz" not in (tmp_path / "out/findings/sinh-value-onnx/repro.py").read_text()[400:]
    )


def test_a_missing_package_or_exporter_gets_one_line(tmp_path, patched_python):
    python = patched_python("import sys; sys.modules['onnxruntime'] = None")
    done = stridefuzz("run", "--pipeline", "onnx", "--python", python, "--out", tmp_path / "a")
    assert done.returncode == 3 and done.stderr.count("\n") == 1
    assert "pip install" in done.stderr and "onnxruntime" in done.stderr
    done = stridefuzz("run", *NUMPY[:2], "--pipeline", "exporter:numpi", "--out", tmp_path / "b")
    assert (
        done.returncode == 2 and "unknown exporter 'numpi'; --import has given numpy" in done.stderr
    )


def test_aoti_compares_a_batch(tmp_path):
    ops = ("--ops", "tanh.default", "--calls", 1, "--programs", 2)
    summary = campaign(tmp_path, "--pipeline", "aoti", *STATIC, *ops)
    assert not summary["findings"] and summary["pipelines"]["aoti"]["compared"] == 2
