import csv

from conftest import summary_of


def test_the_matrix_shows_the_layouts_and_the_phase_that_go_wrong(tmp_path, patched_python):
    python = patched_python("rules[aten.tanh_backward.default] = lambda g, y: g * 0")
    wrong_if_expanded = "lambda x: x.sin() + (0 in x.stride())"
    with (python.parent / "sitecustomize.py").open("a") as patch:
        patch.write(f"\nrules[aten.sin.default] = {wrong_if_expanded}\n")
    options = ("--python", python, "--pipeline", "decomp", "--device", "cpu", "--jobs", 1)
    summary = summary_of("sweep", tmp_path, "--ops", "aten.sin.default,aten.tanh.default", *options)
    assert {finding["id"] for finding in summary["findings"]} == {
        "sin-value",
        "tanh_backward-value",
    }

    with (tmp_path / "sweep.tsv").open() as file:
        rows = {
            (row["operator"], row["phase"]): row for row in csv.DictReader(file, delimiter="\t")
        }
    layouts = ["contiguous", "channels_last", "permuted", "sliced", "expanded"]

    def cells(op, phase):
        return [rows[f"aten.{op}.default", phase][layout] for layout in layouts]

    assert cells("sin", "forward") == ["ok", "ok", "ok", "ok", "value"]
    assert cells("tanh", "forward") == ["ok"] * 5
    assert cells("tanh", "backward") == ["value"] * 5
