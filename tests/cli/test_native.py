import random
import shlex

from conftest import ROOT, campaign, stridefuzz


def test_a_fault_gives_a_program_and_its_replay_line(tmp_path):
    summary = campaign(tmp_path, "--fault", "escaped-factory", "--max-findings", 1)
    (finding,) = summary["findings"]
    assert (finding["pipeline"], finding["kind"], finding["ops"]) == ("native", "escape", 1)
    repro = tmp_path / finding["repro"]
    _, _, *command, name = shlex.split(repro.read_text().splitlines()[1])
    assert stridefuzz(*command, repro.parent / name).returncode == 1
    assert stridefuzz("replay", "--pipeline", "native", repro).returncode == 0


def test_the_native_pipeline_needs_no_python(tmp_path):
    options = ("--calls", 8, "--forward-only", "--programs", 200, "--python", "/no/python")
    summary = campaign(tmp_path, "--pipeline", "native", *options)
    ((name, tally),) = summary["pipelines"].items()
    assert (name, tally["compared"], tally["calls"]) == ("native", 200, 1600)
    assert summary["nodes"] == 1600


def test_batches_give_the_same_programs_with_any_jobs(tmp_path):
    def digest(jobs):
        options = ("--pipeline", "native", "--jobs", jobs, "--ops", "neg", "--programs", 70)
        return campaign(tmp_path / str(jobs), *options)["programs_digest"]

    assert digest(2) == digest(1)


def test_libfuzzer_bytes_become_a_program_and_a_repro(tmp_path):
    crashes = [tmp_path / f"crash-{seed}" for seed in range(12)]
    for seed, crash in enumerate(crashes):
        crash.write_bytes(random.Random(seed).randbytes(400))
    out = tmp_path / "out"
    summary = campaign(out, "--fault", "kernel-assumes-contiguous", "--bytes", *crashes)
    assert len(list((out / "programs").iterdir())) == summary["programs"] == 12
    assert summary["findings"]


def test_trace_prints_each_pass():
    done = stridefuzz("trace", ROOT / "corpus" / "escape_from_tracer.sfz", "--device", "cpu")
    assert done.returncode == 0
    headings = [line for line in done.stdout.splitlines() if line.endswith(":")]
    assert headings[:5] == [
        "pre-dispatch:",
        "joint:",
        "functionalized:",
        "decomposed:",
        "symbols and guards:",
    ]
    assert "float16[batch, 3, 5, 5] strides [75, 1, 15, 3]" in done.stdout


def test_ops_prints_each_law_on_both_devices():
    header, *rows = (line.split("\t") for line in stridefuzz("ops", "--laws").stdout.splitlines())
    assert header == ["operator", "cpu", "cuda"]
    assert [
        "aten.pixel_shuffle.default",
        "suggest_memory_format of the first operand",
        "contiguous",
    ] in rows


def test_wrong_uses_get_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for args, code, words in [
        (["--fault", "typo"], 2, "unknown fault 'typo'"),
        (["--fault", "missing-guard", "--pipeline", "fake"], 2, "needs the native pipeline"),
        (["--bytes", tmp_path / "absent"], 2, "absent: No such file"),
        (["--pipeline", "native", "--device", "cuda"], 3, "sees no CUDA device"),
    ]:
        done = stridefuzz("run", "--out", tmp_path, *args)
        assert (done.returncode, len(done.stderr.splitlines())) == (code, 1)
        assert words in done.stderr


def test_a_fault_behind_another_in_the_same_call_is_reported_too(tmp_path):
    faults = ("--fault", "layer-norm-strides,layer-norm-backward-strides")
    summary = campaign(tmp_path, *faults, "--ops", "layer_norm", "--programs", 300)
    assert {f["phase"] for f in summary["findings"] if f["kind"] == "stride"} == {
        "forward",
        "backward",
    }


def test_a_fault_that_nearly_every_program_meets_hides_no_other(tmp_path):
    faults = ("--fault", "kernel-assumes-contiguous,escaped-factory,dropped-mutation")
    summary = campaign(tmp_path, *faults, "--ops", "neg,neg_,new_zeros", "--programs", 200)
    for fault in faults[1].split(","):
        alone = stridefuzz("replay", tmp_path, "--fault", fault, "--device", "cpu")
        assert "still fails" in alone.stdout, (fault, [f["id"] for f in summary["findings"]])


def test_an_out_tensor_that_is_resized_is_skipped_and_not_called_invalid(tmp_path):
    path = tmp_path / "resized.sfz"
    path.write_text(
        "stridefuzz program 1\ninput x: float32[2, 2]\ninput y: float32[2]\n"
        "z = aten.neg.out(x, out=y)\noutput z\n"
    )
    done = stridefuzz("replay", path, "--device", "cpu", "--pipeline", "native")
    assert (done.returncode, done.stdout.split()[0]) == (4, "skipped")
