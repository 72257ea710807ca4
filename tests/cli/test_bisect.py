from conftest import campaign, rule, run_script, stridefuzz

WRONG = rule("x.tanh() + 1")


def test_it_names_the_first_bad_and_the_first_fixed_release(tmp_path, patched_python):
    history = {
        "2.9.1": "",
        "2.10.0.dev20260101": WRONG,
        "2.10.0": rule("1 // 0"),
        "2.11.0": "",
    }
    pythons = {
        version: patched_python(f"torch.__version__ = {version!r}\n{patch}", name=version)
        for version, patch in history.items()
    }
    bad = pythons["2.10.0.dev20260101"]
    options = ("--pipeline", "decomp", "--ops", "aten.tanh.default", "--calls", 1, "--programs", 2)
    (finding,) = campaign(tmp_path / "out", "--python", bad, *options)["findings"]
    repro = tmp_path / "out" / finding["repro"]

    shuffled = [word for version in sorted(history) for word in ("--python", pythons[version])]
    done = stridefuzz("bisect", repro.parent, "--device", "cpu", *shuffled)
    assert done.returncode == 0
    lines = done.stdout.splitlines()
    assert [line[:19].strip() for line in lines[:4]] == ["good", "bad", "fails differently", "good"]
    assert lines[4:] == [
        "first bad: 2.10.0.dev20260101, after 2.9.1",
        "first fixed: 2.11.0, after 2.10.0.dev20260101; those between could not tell",
    ]
    # As `git bisect run` reads them: bad, and skip.
    assert [run_script(repro, python).returncode for python in (bad, pythons["2.10.0"])] == [1, 125]


def test_it_needs_one_finding_and_two_interpreters():
    assert "at least twice" in stridefuzz("bisect", "corpus", "--python", "a").stderr
    done = stridefuzz("bisect", "corpus", "--python", "a", "--python", "b")
    assert (done.returncode, "takes one finding" in done.stderr) == (2, True)
