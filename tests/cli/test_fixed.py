"""A finding is called fixed only if it is."""

import os
import shutil
import textwrap
from pathlib import Path

from conftest import (
    ROOT,
    SILENT,
    campaign,
    ids_in,
    native,
    rule,
    run_script,
    stridefuzz,
    summary_of,
    with_status,
    write_case,
    write_program,
)

ESCAPE = "escaped-factory"
TANH = ("--pipeline", "decomp", "--ops", "aten.tanh.default", "--calls", 1)


def test_edited_files_do_not_fix_a_finding(tmp_path):
    escapes = with_status(native(tmp_path, ESCAPE), "new")
    for path in tmp_path.glob("findings/*/*.sfz"):
        shutil.copy(ROOT / "corpus" / "symbolic_shapes.sfz", path)
    second = native(tmp_path, ESCAPE, "--calls", 1)
    assert second["fixed"] == []
    assert with_status(second, "known") == escapes != set()


def test_suppressed_errors_do_not_fix_a_finding(tmp_path, monkeypatch):
    options = ("--import", SILENT / "not_implemented_backend.py", "--pipeline", "backend:lowering")
    calls = ("--ops", "aten.sin.default", "--calls", 1, "--shapes", "static", "--programs", 2)
    first = campaign(tmp_path, *options, *calls)
    monkeypatch.setenv("TORCHDYNAMO_SUPPRESS_ERRORS", "1")
    assert with_status(campaign(tmp_path, *options, *calls), "known") == set(ids_in(first)) != set()


def test_what_is_found_again_in_the_same_run_is_not_fixed(tmp_path, patched_python):
    everywhere = patched_python(rule("x.tanh() + 1"))
    assert ids_in(campaign(tmp_path, *TANH, "--programs", 5, "--python", everywhere))
    partly = patched_python(rule("x.tanh() + (x.numel() > 2)"), "partly mended")
    second = campaign(tmp_path, *TANH, "--programs", 20, "--python", partly)
    assert (second["fixed"], ids_in(second)) == ([], ["tanh-value"])


def test_a_folder_as_known_hides_no_regression(tmp_path):
    escapes = with_status(native(tmp_path, ESCAPE), "new")
    assert with_status(native(tmp_path, None, "--known", tmp_path), "fixed") == escapes
    assert with_status(native(tmp_path, ESCAPE, "--known", tmp_path), "regressed") == escapes


def test_a_witness_fails_replay_without_its_expect_line(tmp_path):
    """Those that this PyTorch has fixed may pass, with the line or without."""
    witnesses = [
        path
        for path in sorted((ROOT / "corpus" / "witnesses").glob("*.sfz"))
        if "tangent" in path.read_text()
    ]
    for path in witnesses:
        lines = path.read_text().splitlines(keepends=True)
        (tmp_path / path.name).write_text("".join(x for x in lines if not x.startswith("expect ")))

    def names_with(verdict, *args):
        lines = stridefuzz("replay", "--pipeline=aot_eager", "--shapes=static", *args).stdout
        return {Path(x.split()[-1]).name for x in lines.splitlines() if x.startswith(verdict + " ")}

    assert names_with("regressed", tmp_path) >= names_with("still fails", *witnesses) != set()


def test_check_and_sweep_leave_a_campaign_alone(tmp_path):
    escapes = with_status(native(tmp_path, ESCAPE), "new")
    known = (tmp_path / "known.txt").read_text()
    checked = summary_of("check", tmp_path, SILENT / "sibling_op" / "case.py", "--pipeline", "fake")
    assert (tmp_path / checked["findings"][0]["repro"]).exists()
    summary_of("sweep", tmp_path, "--ops", "neg", "--samples", 1)
    assert (tmp_path / "known.txt").read_text() == known
    second = native(tmp_path, ESCAPE)
    assert (second["round"], ids_in(second)) == (2, sorted(escapes))


def test_a_database_alone_can_be_replayed(tmp_path):
    findings = native(tmp_path / "night", ESCAPE)["findings"]
    shutil.copy(tmp_path / "night" / "campaign.db", tmp_path)
    shutil.rmtree(tmp_path / "night")
    done = stridefuzz("replay", tmp_path, "--fault", ESCAPE)
    assert done.returncode == 1
    assert done.stdout.endswith(f"still fails: {len(findings)}\n")
    assert os.listdir(tmp_path) == ["campaign.db"]


def test_a_killed_fork_server_loses_no_finding(tmp_path, patched_python):
    flag = str(tmp_path / "killed")
    # Only a repro runs outside the worker, and its parent is the fork server.
    kill = f"'worker' in sys.argv or os.path.exists({flag!r}) or kill_parent()"
    python = patched_python(
        f"import sys\ndef kill_parent():\n    os.mkdir({flag!r})\n    os.kill(os.getppid(), 9)\n"
        + rule(f"(({kill}), x.tanh() + 1)[1]")
    )
    assert ids_in(campaign(tmp_path, *TANH, "--programs", 1, "--python", python)) == ["tanh-value"]
    assert Path(flag).exists()


def test_a_finding_is_fixed_only_with_all_that_it_was_found_with(tmp_path, monkeypatch):
    source = """
        import os

        @torch._dynamo.register_backend
        def mine(graph, inputs):
            is_symbolic = any(isinstance(x, torch.SymInt) for x in inputs)
            if is_symbolic and os.environ.get("TORCHINDUCTOR_MINE") and "bug" in dir(torch):
                tanh = torch.ops.aten.tanh.default
                for node in graph.graph.find_nodes(op="call_function", target=tanh):
                    node.target = torch.sigmoid
                graph.recompile()
            return graph
    """
    mine = ("--import", write_case(tmp_path / "mine.py", source), "--pipeline", "backend:mine")
    bug = ("--import", write_case(tmp_path / "bug.py", "torch.bug = True"))
    calls = ("--ops", "aten.tanh.default", "--calls", 1, "--forward-only", "--programs", 6)
    monkeypatch.setenv("TORCHINDUCTOR_MINE", "1")
    (finding,) = campaign(tmp_path / "out", *mine, *bug, *calls, "--shapes", "dynamic")["findings"]

    def replay(*options):
        done = stridefuzz("replay", tmp_path / "out" / finding["program"], *mine, *options)
        return done.returncode, done.stdout

    assert replay(*bug)[0] == 1
    assert replay(*bug, "--shapes", "static")[0] == 4
    code, said = replay()
    assert code == 4 and 'found with import="bug"' in said
    monkeypatch.delenv("TORCHINDUCTOR_MINE")
    assert replay(*bug)[0] == 4
    assert run_script(tmp_path / "out" / finding["repro"]).stderr.endswith("MISMATCH\n")
    later = campaign(tmp_path / "out", *mine, *bug, *calls, "--shapes", "dynamic")
    assert later["fixed"] == [] and "TORCHINDUCTOR_MINE" in later["findings"][0]["remark"]
    monkeypatch.setenv("TORCHINDUCTOR_MINE", "1")
    write_case(tmp_path / "bug.py", "")
    assert replay(*bug, "--shapes", "dynamic")[1].startswith("fixed")


def test_an_earlier_releases_finding_has_the_imports_of_its_repro(tmp_path):
    write_program(
        tmp_path / "program.sfz",
        "input x: float32[2]\ny = aten.tanh.default(x)\noutput y\nfound tanh-value in decomp\n",
    )
    (tmp_path / "repro.py").write_text("sys.path.append('/x')\nimportlib.import_module('bug')\n")
    done = stridefuzz("replay", tmp_path)
    assert done.returncode == 4 and 'found with import="bug"' in done.stdout


def test_the_user_is_told_of_an_entry_that_covers_a_whole_id(tmp_path, patched_python):
    program = write_program(
        tmp_path / "p.sfz", "input x: float32[2]\ny = aten.tanh.default(x)\noutput y\n"
    )
    options = ("--pipeline", "decomp", "--python", patched_python(rule("x.tanh() + 1")))
    for entry, is_told in [
        ("tanh-value", True),
        ("tanh-value when=aten.tanh.default, rank1..", False),
    ]:
        (tmp_path / "known.txt").write_text(entry)
        done = stridefuzz("replay", program, *options, "--known", tmp_path / "known.txt")
        assert (done.returncode, "covers all" in done.stderr) == (0, is_told)


def test_a_flaky_finding_is_not_fixed_by_luck_nor_in_the_same_pytorch(tmp_path, patched_python):
    def replay(python):
        done = stridefuzz("replay", tmp_path / "out" / finding["program"], "--python", python)
        return done.returncode, done.stdout.split("  ")[0]

    def wrong_if(name, condition):
        counter = f"""
            def count():
                with open({str(tmp_path / name)!r}, "a") as file:
                    return file.write(".") * file.tell()
        """
        body = f"x.tanh() + (x.dtype != torch.float64 and {condition})"
        return patched_python(textwrap.dedent(counter) + rule(body), f"{name} python")

    often = wrong_if("often", "__import__('random').Random(count()).random() < 0.6")
    (finding,) = campaign(tmp_path / "out", *TANH, "--programs", 12, "--python", often)["findings"]
    assert replay(wrong_if("late", "count() > 12")) == (1, "still fails")
    assert replay(patched_python("", "same")) == (4, "skipped")
    assert campaign(tmp_path / "out", *TANH, "--programs", 1)["fixed"] == []
    later = patched_python("torch.__version__ = type(torch.__version__)('9.0.0')", "later")
    assert replay(later) == (0, "fixed")
    summary = campaign(tmp_path / "out", *TANH, "--programs", 1, "--python", later)
    assert with_status(summary, "fixed") == {finding["id"]}
    back = wrong_if("back", "count() > 12")
    summary = campaign(tmp_path / "out", *TANH, "--programs", 1, "--python", back)
    assert with_status(summary, "regressed") == {finding["id"]}


def test_a_kernel_that_is_right_in_some_interpreters_is_not_fixed(tmp_path, patched_python):
    python = patched_python(f"""
        with open({str(tmp_path / "interpreters")!r}, "a") as file:
            number = file.write("." * ("worker" in __import__("sys").argv)) * file.tell()
        library = torch.library.Library("aten", "IMPL")
        library.impl("tanh", lambda x: x.sin() + (number > 2 and not x.is_contiguous()), "CPU")
    """)
    program = write_program(
        tmp_path / "p.sfz",
        "input x: float32[3] strides=[2]\ny = aten.tanh.default(x)\noutput y\n"
        "found tanh-value-strided in relayout\n",
    )
    done = stridefuzz("replay", program, "--python", python)
    assert done.returncode == 1 and "it had passed 2 of 3 tries" in done.stdout, done.stdout
