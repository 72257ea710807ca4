"""Regions and the like, from a case file to a repro."""

from conftest import PLANTED, run_script, summary_of, write_case

PLANTED_BACKEND = ("--import", PLANTED / "backend.py", "--pipeline", "backend:planted")


def test_a_bug_inside_a_cases_regions_is_blamed_and_unwrapped(tmp_path):
    case = write_case(
        tmp_path / "case.py",
        """
        def program(x):
            with torch.autocast("cpu", enabled=False):
                y = torch.func.grad(lambda row: torch.ops.aten.tanh.default(row).sum())(x.cos())
            return torch.cond(y.sum() > 0, torch.sin, torch.exp, (y,))

        def make_inputs():
            return [(torch.randn(3, 4),)]
        """,
    )
    options = (*PLANTED_BACKEND, "--device", "cpu", "--vary", "no")
    (finding,) = summary_of("check", tmp_path / "out", case, *options)["findings"]
    assert (finding["op"], finding["ops"]) == ("aten.tanh.default", 1)
    assert run_script(tmp_path / "out" / finding["repro"]).stderr.endswith("MISMATCH\n")
