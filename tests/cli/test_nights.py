"""Runs that follow each other in one folder, and folders that are merged."""

import json
import shutil
import sqlite3

from conftest import campaign, native, rule, stridefuzz, summary_of, with_status

ESCAPE, DROPPED = "escaped-factory", "dropped-mutation"


def rows(folder, query):
    with sqlite3.connect(folder / "campaign.db") as database:
        return database.execute(query).fetchall()


def test_a_finding_is_new_then_known_then_fixed_then_regressed(tmp_path):
    escapes = with_status(native(tmp_path, ESCAPE), "new")
    assert escapes
    second = native(tmp_path, ESCAPE)
    assert with_status(second, "known") == escapes
    assert all(finding["tested"] for finding in second["findings"])
    third = native(tmp_path, DROPPED)
    assert with_status(third, "fixed") == escapes
    drops = with_status(third, "new")
    assert drops
    fourth = native(tmp_path, ESCAPE)
    assert with_status(fourth, "regressed") == escapes
    assert with_status(fourth, "fixed") == drops
    assert fourth["round"] == 4
    assert f"{len(escapes)} regressed" in (tmp_path / "report.md").read_text()


def test_a_fix_in_pytorch_is_told_and_an_untested_finding_stays(tmp_path, patched_python):
    options = ("--ops", "tanh", "--programs", 10)
    broken = ("--python", patched_python(rule("x.tanh() * 1.01")))
    first = campaign(tmp_path / "out", *options, "--pipeline", "decomp", *broken)
    assert "tanh-value" in with_status(first, "new")
    elsewhere = native(tmp_path / "out")
    (finding,) = [x for x in elsewhere["findings"] if x["id"] == "tanh-value"]
    assert (finding["status"], finding["tested"]) == ("known", False)
    assert finding["remark"] == "decomp was not chosen"
    mended = campaign(tmp_path / "out", *options, "--pipeline", "decomp")
    assert with_status(mended, "fixed") == {"tanh-value"}
    assert mended["coverage"]["cells"] > first["coverage"]["cells"]
    assert rows(tmp_path / "out", "SELECT count(*) FROM corpus")[0][0] > 10


def test_the_same_seed_goes_on_with_other_programs(tmp_path):
    digests = {native(tmp_path)["programs_digest"] for _ in range(2)}
    assert len(digests) == 2


def test_a_regression_of_an_accepted_finding_leaves_the_exit_code_0(tmp_path):
    out = tmp_path / "out"
    escapes = with_status(native(out, ESCAPE), "new")
    assert escapes
    shutil.copy(out / "known.txt", tmp_path)
    native(out)
    assert with_status(native(out, ESCAPE, "--known", tmp_path), "known") == escapes


def test_the_database_alone_brings_the_findings_back(tmp_path):
    findings = native(tmp_path / "first", ESCAPE)["findings"]
    assert findings
    (tmp_path / "second").mkdir()
    shutil.copy(tmp_path / "first" / "campaign.db", tmp_path / "second")
    assert with_status(native(tmp_path / "second", ESCAPE), "known") == {x["id"] for x in findings}
    repros = [(tmp_path / name / findings[0]["repro"]).read_text() for name in ("first", "second")]
    assert repros[0] == repros[1]


def test_merging_groups_causes_and_can_be_repeated(tmp_path):
    shards = [
        native(tmp_path / f"shard {seed}", fault, "--calls", seed)
        for seed, fault in enumerate((ESCAPE, ESCAPE, DROPPED), 3)
    ]
    folders = sorted(tmp_path.iterdir())
    merged = summary_of("merge", tmp_path / "all", *folders)
    assert sorted(x["id"] for x in merged["findings"]) == sorted(
        {x["id"] for shard in shards for x in shard["findings"]}
    )
    assert all(shard["findings"] for shard in shards)
    assert merged["programs"] == 300
    assert sum(x["hits"] for x in merged["findings"]) == sum(
        x["hits"] for shard in shards for x in shard["findings"]
    )
    assert all((tmp_path / "all" / x["repro"]).exists() for x in merged["findings"])
    page = (tmp_path / "all" / "report.html").read_text()
    assert summary_of("merge", tmp_path / "all", *folders, folders[0], tmp_path / "all") == merged
    assert (tmp_path / "all" / "report.html").read_text() == page

    native(folders[2])
    later = summary_of("merge", tmp_path / "all", *folders)
    assert with_status(later, "fixed") == with_status(shards[2], "new")
    assert with_status(later, "known") == with_status(shards[0], "new")


def test_a_finding_of_a_pipeline_that_this_build_lacks_is_kept(tmp_path):
    out = tmp_path / "out"
    escapes = with_status(native(out, ESCAPE), "new")
    rows(
        out,
        "UPDATE findings SET description = json_set(description, '$.pipeline', 'later'),"
        "patterns = replace(patterns, 'native/', 'later/')",
    )
    merged = summary_of("merge", tmp_path / "merged", out)
    assert {x["id"]: x["pipeline"] for x in merged["findings"]} == dict.fromkeys(escapes, "later")
    again = native(out, None, "--known", tmp_path / "merged")
    assert with_status(again, "known") == escapes
    assert {x["remark"] for x in again["findings"]} == {"this stridefuzz has no pipeline later"}
    assert "match=later/" in (out / "known.txt").read_text()


def test_a_newer_or_foreign_folder_is_refused_untouched(tmp_path):
    def refusals():
        before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
        commands = [("run", "--out", out), ("report", out), ("merge", out, "--out", tmp_path / "m")]
        results = [stridefuzz(*command) for command in commands]
        assert [done.returncode for done in results] == [2, 2, 2]
        assert before == {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
        return results[0].stderr

    out = tmp_path / "out"
    native(out, ESCAPE)
    rows(out, "PRAGMA user_version = 99")
    assert "format version 99" in refusals()
    rows(out, "PRAGMA application_id = 5")
    assert "not a database of stridefuzz" in refusals()
    (out / "campaign.db").write_text(json.dumps(list(range(1000))))
    assert "not a database" in refusals()
