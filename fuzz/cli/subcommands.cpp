#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>
#include <unistd.h>

#include <iostream>
#include <random>

#include "fuzz/cli/arguments.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/os/gpus.h"
#include "fuzz/os/paths.h"
#include "fuzz/sources/custom_operators.h"
#include "fuzz/sources/sources.h"
#include "generators/op_table.h"

// Each command's options, and the settings that it makes of them.
namespace stridefuzz {
namespace {

constexpr uint64_t kMaxJobs = 1024;
constexpr uint64_t kUsualMostJobs = 8;  // Each holds a PyTorch in memory.
constexpr uint64_t kMostShards = 1000;  // Slurm's default for MaxArraySize.
constexpr std::chrono::minutes kTimeoutForModels{3};

Words read_ops(const Arguments& given) {
  Words ops;
  for (const std::string& name : given.list("ops")) {
    const Words matching = ops_matching(name);
    if (matching.empty() && !(names_custom_op(name) && given.has("import")))
      throw UsageError(fmt::format(
          "unknown operator '{}'; 'stridefuzz ops' lists them, and --import adds yours", name));
    ops.insert(ops.end(), matching.begin(), matching.end());
  }
  return ops;
}

Words read_sources(const Arguments& given, const Setup& setup) {
  Words names = given.list("source");
  for (const std::string& name : names) {
    if (source_named(name) != nullptr) continue;
    Words all;
    std::ranges::transform(sources(), std::back_inserter(all), &Source::name);
    throw UsageError(fmt::format("unknown source '{}'; there are {}", name, fmt::join(all, ", ")));
  }
  if (!names.empty() && (given.has("bytes") || setup.has_only_native()))
    throw UsageError("--source: programs from --bytes, or for native alone, come from no source");
  return names;
}

int read_jobs(const Arguments& given, const Setup& setup) {
  if (const auto jobs = given.number("jobs", 1, kMaxJobs)) return static_cast<int>(*jobs);
  cpu_set_t usable;
  sched_getaffinity(0, sizeof(usable), &usable);
  const uint64_t usual = std::clamp<uint64_t>(CPU_COUNT(&usable), 1, kUsualMostJobs);
  const auto held = setup.may_use_gpu() ? jobs_that_gpus_hold() : std::nullopt;
  return static_cast<int>(std::min(usual, held.value_or(usual)));
}

KnownFindings read_known(const Arguments& given) {
  return given.has("known") ? stridefuzz::read_known(given.text("known")) : KnownFindings{};
}

std::string read_out(const Arguments& given, const std::string& command) {
  if (given.text("out").empty()) throw UsageError(command + " needs --out DIR");
  return given.text("out");
}

std::vector<std::filesystem::path> read_paths(const Arguments& given, size_t most,
                                              const char* complaint) {
  const Words paths = given.paths();
  if (paths.empty() || paths.size() > most) throw UsageError(complaint);
  return {paths.begin(), paths.end()};
}

// Others show little of an operator that they cannot look into.
const Words kForCustomOps{"fake", "relayout", "aot_eager", "export", "inductor"};

// For run and sweep. Custom operators bring their own checks.
Setup read_setup_for_ops(const Arguments& given, const Words& usual_pipelines = {},
                         std::string_view usual_shapes = "both") {
  const Words names = given.list("ops");
  const auto custom = std::ranges::count_if(names, names_custom_op);
  const bool are_all_custom = custom > 0 && custom == std::ssize(names);
  Words for_search;
  for (const Pipeline& pipeline : pipelines()) {
    if (pipeline.is_in_engine() && !std::filesystem::exists(engine_binary())) continue;
    if (pipeline.effort.is_default &&
        (!pipeline.role.takes_only_scenarios || given.has("time") || given.has("source")))
      for_search.push_back(pipeline.name);
  }
  Setup setup = read_setup(given,
                           !usual_pipelines.empty() ? usual_pipelines
                           : are_all_custom         ? kForCustomOps
                                                    : for_search,
                           usual_shapes);
  for (const Pipeline& pipeline : pipelines()) {
    if (custom == 0 || pipeline.role.checks == nullptr ||
        std::ranges::count(setup.targets, Target{&pipeline}) > 0)
      continue;
    setup.targets.push_back({&pipeline});
    setup.unasked.insert(&pipeline);
  }
  return setup;
}

// The generator stays inside the profile of the first pipeline that has one.
void keep_to_profile(Policy& policy, const Setup& setup) {
  const auto narrow = std::ranges::find_if(
      setup.targets, [](const Target& x) { return x.pipeline->promises.support != Support(); });
  if (narrow != setup.targets.end()) policy.support = narrow->pipeline->promises.support;
  std::erase_if(policy.dtypes, [&](const auto& x) { return !policy.support.takes(x.first); });
  for (const DType dtype : policy.support.dtypes) {
    if (std::ranges::count(policy.dtypes, dtype, &std::pair<DType, int>::first) == 0)
      policy.dtypes.emplace_back(dtype, 1);
  }
  if (!policy.support.views) policy.view_percent = 0;
  const auto is_forward_only = [](const Target& x) {
    return x.pipeline->is_extension() && !x.pipeline->promises.runs_backward;
  };
  if (std::ranges::all_of(setup.targets, is_forward_only)) policy.backward_percent = 0;
}

// What run, check and sweep have in common. Fields are set one by one: if an initializer throws,
// GCC 12 destroys the members of an inner aggregate twice.
RunSettings read_campaign(const Arguments& given, const std::string& command, Setup setup) {
  RunSettings settings;
  settings.command = command;
  settings.setup = std::move(setup);
  settings.known = read_known(given);
  settings.named_ops = given.list("ops");
  return settings;
}

void read_base(const Arguments& given, Setup& setup) {
  if (!given.has("patch") && !given.has("base")) return;
  for (const char* name : {"patch", "base"}) {
    if (given.has(name) && given.text(name).empty()) given.refuse(name, "a name or a path");
  }
  setup.patch = given.text("patch");
  setup.base = given.text("base", setup.python);
}

RunSettings read_run(const Arguments& given, const std::string& command) {
  RunSettings settings = read_campaign(given, "run", read_setup_for_ops(given));
  read_base(given, settings.setup);
  settings.changed = given.text("changed");
  settings.time = given.duration("time");
  settings.programs = given.number("programs", 1, UINT64_MAX);
  settings.seed = given.number("seed", 0, UINT64_MAX).value_or(std::random_device()());
  settings.jobs = read_jobs(given, settings.setup);
  settings.guided = !given.has("unguided");
  settings.sources = read_sources(given, settings.setup);
  settings.reports_coverage = given.has("coverage");
  settings.max_findings = given.number("max-findings", 1, UINT64_MAX);
  settings.keep_programs = given.has("keep-programs");
  Policy& policy = settings.policy;
  policy.ops = read_ops(given);
  settings.keeps_to_named_ops = given.has("ops");
  keep_to_profile(policy, settings.setup);
  for (const std::string& name : given.has("ops") ? Words() : policy.support.ops)
    std::ranges::move(ops_matching(name), std::back_inserter(policy.ops));
  settings.out = read_out(given, command);
  if (given.has("forward-only")) policy.backward_percent = 0;
  if (const auto calls = given.number("calls", 1, policy.max_calls)) {
    policy.min_calls = policy.max_calls = policy.usual_max_calls = static_cast<int>(*calls);
  }
  for (const std::string& path : given.paths("bytes")) {
    settings.byte_files.push_back(read_bytes(path));
    settings.programs = settings.byte_files.size();
    settings.keep_programs = true;
  }
  for (const std::string& path : given.paths("corpus")) settings.corpus.emplace_back(path);
  if (!settings.time && !settings.programs) settings.time = std::chrono::seconds(60);
  return settings;
}

int run_with(const Arguments& given) { return run(read_run(given, "run")); }

int submit_with(const Arguments& given) {
  if (!given.has("shards")) throw UsageError("submit needs --shards N");
  const uint64_t shards = *given.number("shards", 1, kMostShards);
  SubmitSettings settings{read_run(given, "submit"),
                          given.words(),
                          shards,
                          given.number("shard", 0, shards - 1),
                          given.paths("sbatch"),
                          given.text("known"),
                          given.paths("sbatch-merge")};
  if (!given.has("jobs")) settings.run.jobs = 1;
  return submit(settings);
}

int merge_with(const Arguments& given) {
  return merge({read_paths(given, SIZE_MAX, "merge needs a campaign's folder"),
                read_out(given, "merge"), read_known(given)});
}

int report_with(const Arguments& given) {
  return report({read_paths(given, 1, "report needs one campaign's folder")[0], given.text("html"),
                 given.text("junit"), given.text("markdown"), given.text("annotations")});
}

int check_with(const Arguments& given) {
  Words usual_pipelines;
  for (const Pipeline& pipeline : pipelines()) {
    if (!pipeline.is_in_engine() && pipeline.effort.is_default &&
        !pipeline.effort.is_only_for_search)
      usual_pipelines.push_back(pipeline.name);
  }
  RunSettings run = read_campaign(given, "check", read_setup(given, usual_pipelines));
  run.continues = run.writes_reports = false;
  run.has_cases = true;
  run.out = given.text("out");
  CheckSettings settings{run, read_paths(given, SIZE_MAX, "check needs a case file")};
  settings.insists_on_shapes = given.has("shapes");
  if (given.has("vary")) {
    settings.varies = given.text("vary") == "yes";
    if (!*settings.varies && given.text("vary") != "no") given.refuse("vary", "yes or no");
  }
  for (const std::filesystem::path& path : settings.files) {
    if (path.extension() != ".py")
      throw UsageError(path.string() +
                       ": check reads Python case files; for a program file, use replay");
  }
  // A file that is missing or too large is refused before PyTorch is started, unless others wait.
  if (settings.files.size() == 1) read_bytes(settings.files[0]);
  if (settings.run.out.empty()) settings.run.out = make_temporary_folder();
  return check(settings);
}

int watch_with(const Arguments& given) {
  if (given.paths().empty() == !given.has("hosted"))
    throw UsageError("watch needs a command, as in: stridefuzz watch -- python train.py");
  WatchSettings settings;
  RunSettings& run = settings.run;
  run =
      read_campaign(given, "watch", read_setup(given, {Target::default_compiler().pipeline->name}));
  if (run.setup.has_native()) throw UsageError("watch does not take the native pipeline");
  run.continues = false;
  run.has_cases = true;
  // A real model needs more of both than a generated program.
  if (!given.has("timeout")) run.setup.limits.timeout = kTimeoutForModels;
  if (!given.has("memory"))
    run.setup.limits.memory_mb = (sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) >> 20;
  run.out = given.text("out").empty() ? make_temporary_folder().string() : given.text("out");
  settings.command = given.paths();
  settings.share = static_cast<double>(given.number("share", 0, 100).value_or(10)) / 100;
  settings.package_target = Target::of("aoti", /*dynamic=*/false);
  settings.names_python = given.has("python");
  return watch(settings);
}

int sweep_with(const Arguments& given) {
  RunSettings run = read_campaign(given, "sweep", read_setup_for_ops(given, {"fake"}, "static"));
  run.continues = run.writes_reports = false;
  run.seed = given.number("seed", 0, UINT64_MAX).value_or(0);
  run.jobs = read_jobs(given, run.setup);
  run.out = read_out(given, "sweep");
  keep_to_profile(run.policy, run.setup);
  return sweep({run, read_ops(given), given.number("samples", 1, 1000).value_or(4)});
}

int replay_with(const Arguments& given) {
  return replay({read_setup(given),
                 read_paths(given, SIZE_MAX, "replay needs a program file or a folder"),
                 read_known(given), given.text("junit")});
}

int bisect_with(const Arguments& given) {
  const auto paths = read_paths(given, 1, "bisect needs one finding, repro or program");
  if (given.paths("python").size() < 2) throw UsageError("bisect needs --python at least twice");
  const Setup setup = read_setup(given, {}, "both", /*takes_several_pythons=*/true);
  return bisect({{setup, paths}, given.paths("python")});
}

int verify_with(const Arguments& given) {
  VerifySettings settings;
  settings.path = read_paths(given, 1, "verify needs one finding, repro or program")[0];
  RunSettings& run = settings.run;
  run = read_campaign(given, "verify", read_setup(given));
  read_base(given, run.setup);
  if (!run.setup.base)
    throw UsageError("verify needs a fix: --patch MODULE, or --python EXE with --base EXE");
  run.continues = false;
  run.time = given.duration("time");
  run.seed = given.number("seed", 0, UINT64_MAX).value_or(0);
  run.jobs = given.has("jobs") ? read_jobs(given, run.setup) : 1;
  run.out = read_out(given, "verify");
  keep_to_profile(run.policy, run.setup);
  return verify(settings);
}

int trace_with(const Arguments& given) {
  const Program program = read_program(read_paths(given, 1, "trace needs one program file")[0]);
  std::cout << EngineClient(read_setup(given)).describe(program);
  return kExitNothingNew;
}

int doctor_with(const Arguments& given) { return doctor(read_setup(given)); }

int mock_with(const Arguments& given) {
  if (given.paths().empty()) throw UsageError("mock needs a command");
  return on_mock_gpu(given.paths());
}

int ops_with(const Arguments& given) {
  if (given.has("laws") && given.has("missing"))
    throw UsageError("give --laws or --missing, not both");
  return given.has("laws") ? op_laws() : ops(read_setup(given), given.has("missing"));
}

}  // namespace

const std::vector<Subcommand>& subcommands() {
  static const Option kJobs{
      "jobs", "N", "workers (default: one for each core, up to 8 and to what the GPUs hold)"};
  static const Option kKnown{
      "known", "FILE", "findings that are known: they are counted, and leave the exit code 0"};
  static const Option kTrust{
      "trust-merged", nullptr,
      "also run a folder's Python repros that were merged, or that you did not make here"};
  static const Options kSides{
      {"patch", "MODULE", "a change to PyTorch, loaded as --import does, but not on the base"},
      {"base", "EXE",
       "report only what this interpreter does not show (default with --patch: --python)"}};
  // clang-format off
  static const Options kRun = setup_options() + kSides + Options{
      {"config", "FILE", "a campaign file with options; the command line overrides it"},
      {"out", "DIR", "the campaign's folder (required); a run goes on from what is there"},
      {"time", "TIME", "stop after this long (default: 60s, unless --programs is given)"},
      {"programs", "N", "stop after this many programs"},
      {"seed", "N", "the same seed gives the same programs (default: a random one)"},
      kKnown, kTrust,
      {"ops", "A[,B...]", "use only these compute operators, such as roll or mine.*; views stay available"},
      {"source", "A[,B...]", "take programs only from these sources, such as operators or chains"},
      {"calls", "N", "calls in each program (default: from 1 to 30)"},
      {"forward-only", nullptr, "generate no backward"},
      {"coverage", nullptr, "report how much of PyTorch's compiler was reached"},
      {"unguided", nullptr, "take programs as they come, without regard to coverage"},
      {"max-findings", "N", "stop once this run has made so many findings"},
      {"bytes", "FILE...", "make the programs from these libFuzzer inputs, and keep them",
       Option::Takes::several},
      {"corpus", "PATH", "also mutate this case file, file of small functions, program or folder of programs",
       Option::Takes::one_each_time},
      {"changed", "FILE", "aim at the operators and patterns whose code this diff of PyTorch touches"},
    {"keep-programs", nullptr, "also write every generated program to DIR/programs"}};
  static const std::vector<Subcommand> kAll{
      {"run", "fuzz, and write one small repro for each cause", R"( [OPTIONS] --out DIR

Generates programs, compares pipelines with eager, and writes one repro for each cause. In a folder
that has been used, it first tries the stored findings again. Exits 1 if one is new or has regressed.

  stridefuzz run --time 10m --out night
  stridefuzz run --config nightly.conf
  stridefuzz run --pipeline fake --ops roll,native_group_norm --programs 200 --out roll
)", kRun + Options{kJobs}, run_with},

      {"submit", "run a campaign as a Slurm job array", R"( [OPTIONS] --shards N --out DIR

Submits a campaign to Slurm: a job array of runs, each with a folder and seeds of its own, and a job
that merges them into DIR when they have ended. The options of run hold for each shard.

  stridefuzz submit --shards 16 --time 8h --out night --sbatch=--gpus=1
)", kRun + Options{
          {"jobs", "N", "workers, and cores, for each shard (default: 1)"},
          {"shards", "N", "jobs in the array (required)"},
          {"sbatch", "OPTION", "pass this to sbatch for the shards, as in --sbatch=--gpus=1; may be repeated",
           Option::Takes::one_each_time},
          {"sbatch-merge", "OPTION", "the same for the job that merges", Option::Takes::one_each_time},
          {"shard", "I", "run this shard here and now, as a job of the array does"}}, submit_with},

      {"merge", "join campaign folders", R"( [OPTIONS] DIR... --out DIR

Adds campaign folders to another, with one finding for each cause, and writes its report. Merging
the same again changes nothing. Exits 1 if a finding is new or has regressed.

  stridefuzz merge host1 host2 --out night
)", {{"out", "DIR", "the folder that is to hold them all (required)"}, kKnown}, merge_with, true},

      {"report", "write a campaign's report: HTML, JUnit XML and Markdown", R"( [OPTIONS] DIR

Writes what a campaign's last run has brought: one HTML file, JUnit XML and Markdown. The campaign
may still be running.

  stridefuzz report night
  stridefuzz report night --html /srv/www/stridefuzz.html
)", {{"html", "FILE", "where the page goes (default: DIR/report.html)"},
     {"junit", "FILE", "the JUnit XML (default: DIR/junit.xml)"},
     {"markdown", "FILE", "the summary for a CI job's page (default: DIR/report.md)"},
     {"annotations", "FILE", "also write an annotation for GitHub Actions for each new or regressed finding"}}, report_with, true},

      {"check", "find the causes in a case file of your own", R"( [OPTIONS] FILE.py...

Runs case files, which define program() and make_inputs(), and writes a minimal repro for each cause
of a difference from eager. A case file is code, and is run.

  stridefuzz check model_part.py
  stridefuzz check model_part.py --pipeline inductor --out found
)", setup_options("all but native", "both if there are several bindings") + Options{
          {"out", "DIR", "the folder for summary.json and the repros (default: a temporary one)"},
          {"vary", "yes|no", "also try other layouts and sizes (default: for models and custom operators)"},
          kKnown}, check_with, true},

      {"watch", "run a command, and check what it compiles", R"( [OPTIONS] -- COMMAND...

Runs a command as it is, and compares the steps of its compiled functions with eager, kernel by kernel,
all through the run. Of a command that compiles nothing, the outermost modules are checked.
The report goes to standard error. Here --timeout is 3m by default, and --memory is the machine's.

  stridefuzz watch --out found -- python train.py
  stridefuzz watch --pipeline aot_eager -- pytest tests/test_model.py
)", setup_options("the command's own, or else inductor", "the command's own") + Options{
          {"out", "DIR", "the folder for the report and the repros (default: a temporary one)"},
          {"share", "PERCENT", "the part of the command's time that checks may take, beyond those of new graphs (default: 10)"},
          {"hosted", nullptr, "run no command, and serve stridefuzz.watch() in the process that has started this"},
          kKnown}, watch_with, true},

      {"sweep", "try every operator on every class of layout", R"( [OPTIONS] --out DIR

Tries every operator on every class of layout, forward and backward, and prints the rows of that
matrix in which a pipeline differs from eager.

  stridefuzz sweep --out sweep
  stridefuzz sweep --pipeline fake,decomp --ops roll,copysign --out two
)", setup_options("fake", "static") + Options{
          {"out", "DIR", "the folder for sweep.tsv, summary.json and the repros (required)"},
          {"ops", "A[,B...]", "sweep only these operators"},
          {"samples", "N", "calls for each operator and layout class (default: 4)"},
          {"seed", "N", "the same seed gives the same calls (default: 0)"}, kJobs, kKnown}, sweep_with},

      {"replay", "run stored programs again", R"( [OPTIONS] PATH...

Runs programs, repros, or the folders that hold them, and says of each whether it still fails, is
fixed, has regressed or fails differently. Exits 1 if one shows a finding that is not known.

  stridefuzz replay corpus
  stridefuzz replay night --python ~/nightly/bin/python
)", setup_options("those that a program names, or else all") +
          Options{kKnown, kTrust, {"junit", "FILE", "also write the verdicts as JUnit XML"}}, replay_with, true},

      {"bisect", "find the releases in which a finding came and went",
       R"( [OPTIONS] PATH --python EXE --python EXE...

Replays one finding, repro or program in each interpreter, and names the first release that is bad
and the first that is fixed. Exits 1 if the latest is bad.

  stridefuzz bisect night/findings/roll-stride --python 2.4/bin/python --python 2.8/bin/python
)", setup_options("those that it names, or else all") + Options{kTrust}, bisect_with, true},

      {"verify", "tell whether a fix is whole", R"( [OPTIONS] PATH --out DIR

Replays one finding with a fix, and fuzzes round it. Exits 0, with a regression test, only if its cause
is gone everywhere and nothing fails that passes on the base. Otherwise it gives a least counterexample.

  stridefuzz verify night/findings/roll-stride --patch my_fix.py --out verified
  stridefuzz verify night/findings/roll-stride --python fixed/bin/python --base main/bin/python --out verified
)", setup_options("the finding's, fake and decomp") + kSides + Options{
      {"out", "DIR", "the folder for the counterexample or the test (required)"},
      {"time", "TIME", "fuzz for this long (default: 45s, or 5m for a finding of a compiler)"},
      {"seed", "N", "the same seed gives the same programs (default: 0)"},
      {"jobs", "N", "workers (default: 1)"}, kTrust}, verify_with, true},

    {"trace", "print a program's native graph after each pass", R"( [OPTIONS] FILE

Prints a program's native graph after each pass, with symbolic sizes and strides.

  stridefuzz trace corpus/symbolic_shapes.sfz
)", {{"device", "D", "cpu or cuda (default: cuda where there is one)"},
     {"fault", "F[,F...]", "switch on defects, as for run"}}, trace_with, true},

      {"doctor", "say what was found: PyTorch, CUDA, compiler, pipelines", R"( [OPTIONS]

Says what it finds: PyTorch, CUDA, the compiler, and which pipelines can run.

  stridefuzz doctor --python ~/nightly/bin/python
)", setup_options(), doctor_with},

      {"mock", "run a command, such as a repro, on the mock GPU", R"( -- COMMAND...

Runs a command with the mock GPU of --device cuda-mock. Its kernels do nothing, so values mean nothing.

  stridefuzz mock -- python out/findings/roll-stride-cuda/repro.py
)", {}, mock_with, true},

      {"ops", "list the operators that run can emit",
       " [--python EXE] [--missing | --laws]\n\nLists the operators that `run` can emit.\n\n  stridefuzz ops | grep pool\n",
       {{"python", "EXE", "the interpreter whose PyTorch is asked", Option::Takes::one_each_time},
        {"missing", nullptr, "list those that it never calls instead, each with the reason"},
        {"laws", nullptr, "list how eager lays out each operator's results, on the CPU and on CUDA"}}, ops_with}};
  // clang-format on
  return kAll;
}

}  // namespace stridefuzz
