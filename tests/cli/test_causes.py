"""One finding for each cause, however many operators have it and however many an operator has."""

import pytest

from conftest import (
    WRONG_FAKE_TANH,
    campaign,
    rule,
    stridefuzz,
    summary_of,
    write_case,
    write_program,
)

SHARED_RULE = """
    def contiguous_hyperbolic(x):
        return torch.empty(x.shape, dtype=torch.result_type(x, 1.0))
    from torch._subclasses.fake_impls import op_implementations_dict
    def hyperbolic(mode, op, x):
        with mode:
            return contiguous_hyperbolic(x)
    op_implementations_dict.update({aten.sinh.default: hyperbolic, aten.cosh.default: hyperbolic})
"""
SHORT = ("--shapes", "static", "--forward-only", "--calls", 1)
TANH = ("--ops", "aten.tanh.default", *SHORT)


def ids(summary, word="tanh"):
    return [finding["id"] for finding in summary["findings"] if word in finding["id"]]


@pytest.mark.parametrize("seed", [2, 3])
def test_operators_with_one_rule_have_one_finding(tmp_path, patched_python, seed):
    options = ("--pipeline", "fake,aot_eager", "--ops", "aten.sinh.default,aten.cosh.default")
    python = ("--python", patched_python(SHARED_RULE), "--device", "cpu", "--jobs", 1)
    summary = summary_of(
        "run", tmp_path, *python, *options, *SHORT, "--programs", 30, "--seed", seed
    )
    assert ids(summary, "h") == ["hyperbolic-stride-meta"]


def test_each_cause_in_an_operator_is_a_finding_and_the_most_ordinary_comes_first(
    tmp_path, patched_python
):
    wrong_in_two_ways = rule("x.tanh() + (x.dtype == torch.float64 or not x.is_contiguous())")
    python = patched_python(WRONG_FAKE_TANH + "    " + wrong_in_two_ways)
    options = ("--python", python, "--pipeline", "fake,decomp", "--programs", 250)
    summary = campaign(tmp_path, *options, *TANH)
    # No backend uses the decomposition.
    assert ids(summary)[:2] == ["tanh-stride-meta", "tanh-value"]
    needs = [x["triggers"][0]["needs"] for x in summary["findings"] if "tanh-value" in x["id"]]
    assert sorted(needs) == [["double"], ["strided"]]


def test_a_flaky_finding_is_labelled_with_its_rate(tmp_path, patched_python):
    # The luck is drawn by a count of all calls in all processes, so that the test itself is steady.
    counter = tmp_path / "calls"
    python = patched_python(
        f"import random\ndef is_unlucky():\n    with open({str(counter)!r}, 'a') as file:\n"
        "        return random.Random(file.write('.') + file.tell()).random() < 0.6\n"
        + rule("x.tanh() + (x.dtype != torch.float64 and is_unlucky())")
    )
    summary = campaign(
        tmp_path, "--python", python, "--pipeline", "decomp", *TANH, "--programs", 12
    )
    (finding,) = summary["findings"]
    assert finding["id"] == "tanh-value"
    assert finding["flaky"]["tries"] == 10 > finding["flaky"]["failures"] >= 2
    assert "flaky" in (tmp_path / finding["issue"]).read_text()


def test_known_findings_are_counted_and_not_minimised_again(tmp_path, patched_python):
    python = patched_python(rule("x.tanh() + 1"))
    options = ("--python", python, "--pipeline", "decomp", *TANH, "--programs", 6)
    assert ids(campaign(tmp_path / "first", *options)) == ["tanh-value"]
    known = tmp_path / "first" / "known.txt"
    text = known.read_text().replace(
        "tanh-value ", "\ntanh-value https://example.org/1#c déjà vu ", 1
    )
    known.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))

    summary = campaign(tmp_path / "second", *options, "--known", known)
    assert summary["findings"] == []
    assert not (tmp_path / "second" / "findings").exists()
    (met,) = summary["known"]
    assert (met["id"], met["link"]) == ("tanh-value", "https://example.org/1#c")
    assert met["note"].startswith("déjà vu")
    assert met["hits"] >= 4
    assert "déjà vu" in (tmp_path / "second" / "known.txt").read_text()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("roll-stride\n{\n", "known.txt:2: '{' is not a finding's id"),
        ("stridefuzz known 2\n", "known.txt:1: format version 2"),
        ("roll-stride match=fake/x\n", "known.txt:1: 'fake/x' is not"),
    ],
)
def test_a_wrong_known_file_gets_its_line(tmp_path, text, words):
    (tmp_path / "known.txt").write_text(text)
    done = stridefuzz("run", "--known", tmp_path / "known.txt", "--out", tmp_path / "out")
    assert done.returncode == 2
    assert words in done.stderr


def test_a_call_that_only_makes_an_intermediate_of_other_sizes_is_not_blamed(tmp_path):
    backend = """
        from torch._dynamo.backends.common import aot_autograd

        def spoil(graph, _):
            for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.t.default):
                if node.args[0].op != "placeholder" and len(node.meta["val"]) == 3:
                    node.target = lambda x: x.t() + 1
            graph.recompile()
            return graph

        torch._dynamo.register_backend(aot_autograd(fw_compiler=spoil), name="mine")
    """
    program = """
        input a: float32[2, 4]
        input b: float32[4, 3]
        product = aten.mm.default(a, b)
        y = aten.t.default(product)
        output y
    """
    options = ("--import", write_case(tmp_path / "plugin.py", backend), "--shapes", "static")
    file = write_program(tmp_path / "p.sfz", program)
    done = stridefuzz("replay", file, "--pipeline", "backend:mine", *options)
    assert "new: t-value-backend.mine" in done.stdout, done.stdout
