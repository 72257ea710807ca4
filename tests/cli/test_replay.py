from conftest import stridefuzz, write_program

PLANTED = """stridefuzz program 1
input x: float32[2, 3] order=[1, 0]
y = stridefuzz.planted.default(x)
output y
"""
SOUND = PLANTED.replace(" order=[1, 0]", "")
ID = "stridefuzz.planted-stride"


def replay(*paths):
    return stridefuzz("replay", "--pipeline", "decomp", "--device", "cpu", *paths)


def test_each_entry_gets_its_verdict(tmp_path):
    (tmp_path / "a new one.sfz").write_text(PLANTED)
    (tmp_path / "changed.sfz").write_text(PLANTED + "expect x-value")
    (tmp_path / "déjà vu.sfz").write_bytes(
        (PLANTED + f"expect {ID}\n").replace("\n", "\r\n").encode("utf-8-sig")
    )
    (tmp_path / "elsewhere.sfz").write_text(SOUND + "expect x-stride in inductor")
    (tmp_path / "mended.sfz").write_text(SOUND + "expect x-stride in decomp")
    (tmp_path / "sound.sfz").write_text(SOUND)
    done = replay(tmp_path)
    assert done.returncode == 1
    seen = f"{ID} in decomp: eager [3, 1], here [1, 2]"
    assert [" ".join(line.split()) for line in done.stdout.splitlines()] == [
        f"regressed {tmp_path}/a new one.sfz",
        f"new: {seen}",
        f"fails differently {tmp_path}/changed.sfz",
        f"new: {seen}",
        "gone from decomp: x-value",
        f"still fails {tmp_path}/déjà vu.sfz",
        f"known: {seen}",
        f"skipped {tmp_path}/elsewhere.sfz",
        "not tried: x-stride",
        f"fixed {tmp_path}/mended.sfz",
        "gone from decomp: x-stride",
        f"ok {tmp_path}/sound.sfz",
        "ok: 1, fixed: 1, still fails: 1, fails differently: 1, regressed: 1, skipped: 1",
    ]


def test_a_finding_fails_until_it_is_accepted(tmp_path):
    found = tmp_path / "found.sfz"
    found.write_text(PLANTED + f"found {ID} in decomp\n")
    (tmp_path / "known.txt").write_text(ID)
    assert stridefuzz("replay", found).returncode == 1
    assert stridefuzz("replay", found, "--known", tmp_path / "known.txt").returncode == 0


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


def test_a_finding_is_not_fixed_while_a_result_cannot_be_judged(tmp_path):
    statements = """
        input x: float32[6]
        input other: float32[2]
        y = aten.tanh.default(other)
        written = aten.slice.Tensor(x, 0, 2, 6, 2)
        read = aten.slice.Tensor(x, 0, 0, 4, 2)
        z = aten.add_.Tensor(written, read)
        output y
        expect x-value in aot_eager
    """
    program = write_program(tmp_path / "race.sfz", statements)
    done = stridefuzz("replay", program, "--device", "cpu")
    assert (done.returncode, done.stdout.split()[0]) == (4, "skipped")
    assert "not tried: x-value" in done.stdout
