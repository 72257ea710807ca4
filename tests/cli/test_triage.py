"""One id for one bug, the stored queue of hits, and the sources."""

import json
import shutil
import subprocess
import textwrap

from conftest import BINARY, WRONG_FAKE_TANH, campaign, ids_in, rule, stridefuzz, write_case

ONE_CALL = ("--shapes", "static", "--forward-only", "--calls", 1)
TANH = ("--pipeline", "decomp", "--ops", "aten.tanh.default", *ONE_CALL)
FLIPS_NOTHING = """
    from torch._inductor.lowering import lowerings
    usual = lowerings[torch.ops.prims.rev.default]
    lowerings[torch.ops.prims.rev.default] = lambda x, dims: usual(x, [])
"""


def test_a_lowering_has_one_id_and_a_known_file_covers_its_other_operators(tmp_path):
    fault = ("--import", write_case(tmp_path / "fault.py", FLIPS_NOTHING))
    options = (*fault, "--pipeline", "inductor", *ONE_CALL, "--programs", 16)
    (finding,) = campaign(tmp_path / "flip", *options, "--ops", "aten.flip.default")["findings"]
    assert finding["id"] == "rev-value-inductor"
    assert finding["location"]["component"] == "lowering"
    assert [x["op"] for x in finding["triggers"]] == ["aten.flip.default"]
    known = ("--known", tmp_path / "flip")
    summary = campaign(tmp_path / "rot90", *options, "--ops", "aten.rot90.default", *known)
    assert [x["id"] for x in summary["known"]] == ["rev-value-inductor"]
    assert not summary["findings"]


def test_a_bug_is_not_fixed_while_one_of_its_triggers_fails(tmp_path, patched_python):
    def python_wrong_for(*ops):
        source = "def hyperbolic(x):\n    return x.exp() + 9\n"
        lines = "".join(f"rules[aten.{op}.default] = hyperbolic\n" for op in ops)
        # The function goes by its own name only while several operators share it.
        lines += "rules[aten.acosh.default] = hyperbolic\n"
        return ("--python", patched_python(source + lines, "-".join(ops)))

    out = tmp_path / "out"
    options = ("--pipeline", "decomp", "--ops", "aten.sinh.default,aten.cosh.default", *ONE_CALL)
    summary = campaign(out, *options, "--programs", 12, *python_wrong_for("sinh", "cosh"))
    (finding,) = summary["findings"]
    first, other = (x["op"].split(".")[1] for x in finding["triggers"])
    assert {first, other} == {"sinh", "cosh"}
    done = stridefuzz("replay", out, "--device", "cpu", *python_wrong_for(other))
    assert done.returncode == 1 and "its repro passes, but not" in done.stdout, done.stdout
    assert stridefuzz("replay", out, "--device", "cpu").stdout.endswith("fixed: 1\n")
    (trigger,) = (out / "findings" / finding["id"]).glob("*.trigger.sfz")
    trigger.write_text(trigger.read_text().replace(f"aten.{other}.", "aten.bitwise_not."))
    done = stridefuzz("replay", out / "findings" / finding["id"], "--device", "cpu")
    assert done.returncode == 4 and "was not tried" in done.stdout, done.stdout


def test_a_hit_that_waits_gives_4_and_outlives_a_kill(tmp_path, patched_python):
    brake = tmp_path / "brake"
    # It is slow from its first wrong result on, so that triage cannot end.
    python = patched_python(
        f"def wrong(x):\n    if os.path.exists({str(brake)!r}):\n"
        "        wrong.calls = getattr(wrong, 'calls', 0) + 1\n"
        "        time.sleep(wrong.calls > 8)\n    return x.tanh() + 1\n" + rule("wrong(x)")
    )
    brake.touch()
    out = tmp_path / "out"
    command = [BINARY, "run", "--out", out, "--device", "cpu", "--jobs", 1, "--python", python]
    command = list(map(str, [*command, *TANH, "--seed", 1]))
    with subprocess.Popen([*command, "--time", "1h"], stderr=subprocess.PIPE, text=True) as run:
        assert any(line.startswith("seen tanh-value") for line in run.stderr)
        run.kill()

    done = subprocess.run([*command, "--time", "8s"], capture_output=True, text=True)
    summary = json.loads((out / "summary.json").read_text())
    assert done.returncode == 4 and "for triage" in done.stdout, done.stdout + done.stderr
    assert summary["pending"] >= 1 and (out / summary["waiting"][0]["program"]).exists()
    assert stridefuzz("merge", out, "--out", tmp_path / "merged").returncode == 4

    elsewhere = ("--pipeline", "fake", "--ops", "neg", "--programs", 1)
    summary = campaign(tmp_path / "merged", *elsewhere, inconclusive=True)
    assert summary["pending"] >= 1 and "decomp was not chosen" in str(summary["inconclusive"])
    shutil.rmtree(tmp_path / "merged" / "pending")
    assert campaign(tmp_path / "merged", *elsewhere)["pending"] == 0

    brake.unlink()
    # This run makes no tanh of its own.
    options = ("--python", python, "--pipeline", "decomp", "--ops", "neg", "--programs", 1)
    summary = campaign(out, *options)
    assert ids_in(summary) == ["tanh-value"]
    assert summary["pending"] == 0 and not (out / "pending").exists()


def test_a_finding_that_waits_for_its_witness_gets_it_in_the_next_run(tmp_path, patched_python):
    ops = ("tanh", "sinh", "cosh", "atan")
    python = patched_python(
        "".join(textwrap.dedent(WRONG_FAKE_TANH).replace("tanh", op) for op in ops)
    )
    options = ("--python", python, "--pipeline", "fake", "--shapes", "static", "--forward-only")
    calls = ("--ops", ",".join(f"aten.{op}.default" for op in ops), "--calls", 8)
    calls += ("--source", "mutants")
    command = [BINARY, "run", "--out", tmp_path, "--device", "cpu", "--jobs", 1, "--seed", 1]
    command = list(map(str, [*command, *options, *calls, "--time", "1h"]))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        first = next(line for line in run.stderr if line.startswith("found "))
        run.kill()
    name = first.split()[1].rstrip(":")
    before = json.loads((tmp_path / "summary.json").read_text())
    assert name in [x["finding"] for x in before["waiting"]]
    issue = tmp_path / "findings" / name / "issue.md"
    issue.write_text("in my own words")

    summary = campaign(tmp_path, *options, "--ops", "neg", "--programs", 1)
    (finding,) = (x for x in summary["findings"] if x["id"] == name)
    assert finding["severity"] == "error" and (tmp_path / finding["witness"]).exists()
    assert issue.read_text() == "in my own words" and not summary["waiting"]


def test_an_internal_error_in_triage_ends_no_run_and_passes_for_no_success(tmp_path):
    fault = """
        from torch._decomp import decomposition_table as rules
        from stridefuzz._worker.serving import handlers
        rules[torch.ops.aten.tanh.default] = lambda x: x.tanh() + 1
        handlers.first_alike = lambda *_, **__: 1 // 0
    """
    imports = ("--import", write_case(tmp_path / "fault.py", fault))
    summary = campaign(tmp_path / "out", *imports, *TANH, "--programs", 3, inconclusive=True)
    assert summary["programs"] == 3 and summary["pending"] == 0
    assert summary["inconclusive"] == ["a hit of tanh-value was lost to an internal error"]


def campaign_that_goes_wrong_once(tmp_path, statement):
    fault = f"""
        import os, pathlib
        from torch._decomp import decomposition_table as rules
        from stridefuzz._worker.comparing import compare
        from stridefuzz._worker.running.channel import PROGRESS
        def goes_wrong_once(x):
            mark = pathlib.Path({str(tmp_path / "mark")!r})
            if not mark.exists():
                mark.touch()
                {statement}
            return x.tanh()
        rules[torch.ops.aten.tanh.default] = goes_wrong_once
    """
    imports = ("--import", write_case(tmp_path / "fault.py", fault))
    return campaign(tmp_path / "out", *imports, *TANH, "--programs", 8, inconclusive=True)


def test_a_worker_in_which_our_code_has_failed_is_replaced(tmp_path):
    summary = campaign_that_goes_wrong_once(tmp_path, "compare.differ = None")
    counts = {x["reason"]: x["count"] for x in summary["not_compared"]}
    assert counts["internal_error"] == 1 and summary["valid"] == 7


def test_nonsense_from_a_worker_costs_only_its_program(tmp_path):
    dies_in_absent_call = "PROGRESS.note('pipeline', 'forward', 99); os._exit(1)"
    summary = campaign_that_goes_wrong_once(tmp_path, dies_in_absent_call)
    assert summary["inconclusive"] == ["a program was lost to an internal error"]
    assert summary["valid"] == 7


def test_sources_are_chosen_and_counted(tmp_path):
    options = ("--pipeline", "fake", "--shapes", "static", "--ops", "neg", "--programs", 10)
    summary = campaign(tmp_path, *options, "--source", "chains,mutants")
    assert {x["name"]: x["programs"] for x in summary["sources"]} == {"chains": 8, "mutants": 2}
    assert abs(sum(summary["time_spent"].values()) - summary["cpu_seconds"]) < 0.01
    for source, words in {"nothing": "there are operators, ", "regions": "makes nothing"}.items():
        done = stridefuzz("run", *options, "--source", source, "--out", tmp_path)
        assert done.returncode == 2 and words in done.stderr, done.stderr
