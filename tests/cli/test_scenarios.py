"""Generated Python: the sources python and sequences, and the pipelines dynamo and cached."""

import json

from conftest import campaign, run_script, stridefuzz, with_status

LOSES_AN_ITEM = """
    from torch._dynamo.variables import ConstantVariable, lists

    usual = lists.ListVariable.call_method
    def call_method(self, tx, name, args, *rest):
        is_lost = name == "append" and self.items
        return ConstantVariable.create(None) if is_lost else usual(self, tx, name, args, *rest)
    lists.ListVariable.call_method = call_method
"""
# The file appears with the first lost item. A reset then fills it, which mends every worker.
UNTIL_A_RESET = """
    def until_mended(self, tx, name, *rest):
        if os.path.exists({0!r}) and os.path.getsize({0!r}):
            return usual(self, tx, name, *rest)
        if name == "append" and self.items:
            open({0!r}, "w").close()
        return call_method(self, tx, name, *rest)
    lists.ListVariable.call_method = until_mended
    def reset(usual=torch._dynamo.reset):
        if os.path.exists({0!r}):
            os.truncate({0!r}, 1)
        usual()
    torch._dynamo.reset = reset
"""
DROPS_GUARDS_ON_NUMBERS = """
    from torch._dynamo.guards import GuardBuilder

    usual = GuardBuilder.EQUALS_MATCH
    def equals_match(self, guard, *args, **kwargs):
        if type(self.get(guard)) not in (int, float, str):
            usual(self, guard, *args, **kwargs)
    GuardBuilder.EQUALS_MATCH = equals_match
"""
KEY_IGNORES_THE_GRAPH = """
    from torch._functorch._aot_autograd import autograd_cache

    autograd_cache.autograd_cache_key = lambda graph, inputs, *rest, **more: (
        "a" + str([getattr(x, "shape", 0) for x in inputs]).encode().hex()[:200], []
    )
"""


def planted_in(out, summary):
    """The findings whose repros pass in PyTorch as it is."""
    return [x for x in summary["findings"] if run_script(out / x["repro"]).returncode == 0]


def test_a_lost_result_gets_a_short_repro_and_is_known_the_next_time(tmp_path, patched_python):
    python = patched_python(LOSES_AN_ITEM)
    options = ("--pipeline", "aot_eager", "--python", python)
    summary = campaign(tmp_path, *options, "--source", "python", "--programs", 2)
    finding = planted_in(tmp_path, summary)[0]
    assert finding["location"]["component"] == "Dynamo" and finding["first_backend"] == "eager"
    assert finding["kind"] == "structure" and finding["reach"] == "default"
    repro = tmp_path / finding["repro"]
    scenario = repro.read_text().partition("def scenario")[2].partition("def facts")[0]
    assert len([x for x in scenario.splitlines() if x]) <= 30
    assert "MISMATCH" in run_script(repro, python).stderr
    assert stridefuzz("replay", repro, "--python", python).returncode == 1
    again = campaign(tmp_path, *options, "--programs", 1, "--source", "sequences")
    assert finding["id"] in with_status(again, "known")


def test_a_scenario_that_differs_only_once_leaves_the_run_open(tmp_path, patched_python):
    python = patched_python(LOSES_AN_ITEM + UNTIL_A_RESET.format(str(tmp_path / "resets")))
    options = ("--pipeline", "dynamo", "--source", "python", "--programs", 3, "--python", python)
    summary = campaign(tmp_path / "out", *options, inconclusive=True)
    assert "only once" in str(summary["inconclusive"]) and not summary["findings"]
    assert "def scenario" in (tmp_path / "out" / summary["unconfirmed"][0]["program"]).read_text()


def test_a_dropped_guard_shows_in_a_later_call(tmp_path, patched_python):
    options = ("--pipeline", "dynamo", "--source", "sequences", "--programs", 16)
    summary = campaign(tmp_path, *options, "--python", patched_python(DROPS_GUARDS_ON_NUMBERS))
    planted = planted_in(tmp_path, summary)
    sources = [(tmp_path / x["repro"]).read_text().partition("def facts")[0] for x in planted]
    assert any(x.count("\n    yield ") == 2 for x in sources)
    assert summary["pipelines"]["dynamo"]["trials"] > 40


def test_a_cache_key_that_lacks_the_graph_is_blamed_on_the_cache(tmp_path, patched_python):
    options = ("--pipeline", "cached", "--source", "sequences", "--programs", 6)
    summary = campaign(tmp_path, *options, "--python", patched_python(KEY_IGNORES_THE_GRAPH))
    assert {(x["pipeline"], x["stage"]) for x in planted_in(tmp_path, summary)} == {
        ("cached", "cache")
    }


def test_a_hit_that_waits_is_made_again_and_its_file_is_not_run(tmp_path, patched_python):
    options = ("--pipeline", "aot_eager", "--source", "python")
    options += ("--python", patched_python(LOSES_AN_ITEM))
    first = campaign(tmp_path, *options, "--time", "8s", inconclusive=True)
    assert first["pending"] > 0
    mark = tmp_path / "mark"
    for job in first["waiting"]:
        assert "def scenario" in (tmp_path / job["program"]).read_text()
        (tmp_path / job["program"]).write_text(f"open({json.dumps(str(mark))}, 'w')\n")
    stridefuzz("run", "--device", "cpu", "--jobs", 1, "--out", tmp_path, *options, "--programs", 1)
    later = json.loads((tmp_path / "summary.json").read_text())
    assert later["pending"] == 0 and later["findings"] and not mark.exists()
