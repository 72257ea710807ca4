from conftest import stridefuzz

PLANTED = """stridefuzz program 1
input x: float32[2, 3] order=[1, 0]
y = stridefuzz.planted.default(x)
output y
"""


def replay(*paths):
    return stridefuzz("replay", "--pipeline", "decomp", "--device", "cpu", *paths)


def test_only_an_unexpected_finding_fails(tmp_path):
    (tmp_path / "a new one.sfz").write_text(PLANTED)
    (tmp_path / "déjà vu.sfz").write_bytes(
        (PLANTED + "expect stridefuzz.planted-stride\n").replace("\n", "\r\n").encode("utf-8-sig")
    )
    (tmp_path / "mended.sfz").write_text(PLANTED.replace(" order=[1, 0]", "") + "expect x-stride")
    done = replay(tmp_path)
    assert done.returncode == 1
    assert [" ".join(line.split()) for line in done.stdout.splitlines()] == [
        f"FAILED {tmp_path}/a new one.sfz",
        "unexpected: stridefuzz.planted-stride in decomp: eager [3, 1], here [1, 2]",
        f"ok {tmp_path}/déjà vu.sfz",
        "still fails: stridefuzz.planted-stride in decomp: eager [3, 1], here [1, 2]",
        f"ok {tmp_path}/mended.sfz",
        "not seen: x-stride",
        "2 passed, 1 failed, 0 skipped",
    ]


def test_a_malformed_file_gets_its_line(tmp_path):
    path = tmp_path / "broken.sfz"
    path.write_text(PLANTED.replace("(x)", "(z)"))
    done = replay(path)
    assert (done.returncode, done.stderr) == (2, f"{path}:3: 'z' is not a tensor defined above\n")


def test_a_program_that_eager_refuses_is_bad_input(tmp_path):
    path = tmp_path / "invalid.sfz"
    path.write_text(PLANTED.replace("stridefuzz.planted", "aten.no_such_op"))
    done = replay(path)
    assert done.returncode == 2
    assert "no_such_op" in done.stdout


def test_nothing_to_replay_is_an_error(tmp_path):
    assert replay(tmp_path).returncode == 2
    assert replay(tmp_path / "absent.sfz").returncode == 2
