"""Cases that fail only as they are written: their Python is minimised, and a line is blamed."""

import re

from conftest import run_script, summary_of, write_case

# Dynamo takes list.reverse() for a call that does nothing.
FORGETS_TO_REVERSE = """
    from torch._dynamo.variables import ConstantVariable, lists

    usual = lists.ListVariable.call_method
    def call_method(self, tx, name, *rest):
        return ConstantVariable.create(None) if name == "reverse" else usual(self, tx, name, *rest)
    lists.ListVariable.call_method = call_method
"""
CASE = """
    import os

    def tidy_up(is_asked):
        if is_asked:
            os.remove({precious!r})

    def program(x):
        parts = [x.sin(), x.cos()]
        other = x.exp() + 1
        parts.reverse()
        if x.dim() > 5: other = other * 2
        return parts[0] * 3, other

    def make_inputs():
        torch.manual_seed(0)
        tidy_up(False)
        return [(torch.randn(3),)]
"""
GUILTY_LINE = 12
QUICK = ("--pipeline", "aot_eager", "--device", "cpu")


def test_the_repro_is_the_least_python_and_the_line_is_the_guilty_one(tmp_path, patched_python):
    python, precious = patched_python(FORGETS_TO_REVERSE), tmp_path / "precious"
    precious.touch()
    case = write_case(tmp_path / "my case.py", CASE.format(precious=str(precious)))
    case.write_bytes(b"\xef\xbb\xbf" + case.read_bytes().replace(b"\n", b"\r\n"))
    summary = summary_of("check", tmp_path / "out", case, *QUICK, "--python", python)
    (finding,) = summary["findings"]
    assert (finding["id"], finding["op"]) == ("program-value-aot_eager-my_case", None)
    assert (finding["source"]["file"], finding["source"]["line"]) == (str(case), GUILTY_LINE)
    repro = tmp_path / "out" / finding["repro"]
    assert "reverse()" in repro.read_text() and not re.search(r"exp\(|tidy_up", repro.read_text())
    assert (run_script(repro, python).returncode, run_script(repro).returncode) == (1, 0)
    assert precious.exists() and not list((tmp_path / "out" / "unconfirmed").iterdir())


def test_a_case_that_reaches_beyond_its_process_is_not_changed(tmp_path, patched_python):
    log = tmp_path / "log"
    source = CASE.format(precious="").replace("tidy_up(False)", f"open({str(log)!r}, 'a').close()")
    python = ("--python", patched_python(FORGETS_TO_REVERSE))
    summary = summary_of(
        "check", tmp_path / "out", write_case(tmp_path / "case.py", source), *QUICK, *python
    )
    (finding,) = summary["findings"]
    assert "x.exp() + 1" in (tmp_path / "out" / finding["repro"]).read_text()
    # The id that named a bystander is still known.
    assert finding["op"] is None and finding["triggers"][0]["id"].endswith("-value-aot_eager-case")
