#include "fuzz/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>

#include <boost/algorithm/string/join.hpp>
#include <random>

#include "fuzz/build_info.h"
#include "fuzz/errors.h"
#include "fuzz/files.h"
#include "fuzz/given.h"
#include "generators/op_table.h"
#include "tracer/fault_names.h"

namespace stridefuzz {
namespace {

namespace po = boost::program_options;

constexpr uint64_t kAny = std::numeric_limits<uint64_t>::max();
constexpr uint64_t kMaxJobs = 1024;
constexpr uint64_t kUsualMostJobs = 8;  // Each holds a PyTorch in memory.

auto* text(const char* name) { return po::value<std::string>()->value_name(name); }

std::string pipeline_names() {
  Words names;
  for (const Pipeline& pipeline : pipelines()) names.emplace_back(pipeline.name);
  return boost::join(names, ", ") + ", backend:NAME";
}

po::options_description setup_options(const std::string& usual_pipelines = "all",
                                      const std::string& usual_shapes = "both") {
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("pipeline", text("P[,P...]"),
      (pipeline_names() + " (default: " + usual_pipelines + ")").c_str());
  add("shapes", text("MODE"), ("static, dynamic or both (default: " + usual_shapes + ")").c_str());
  add("python", text("EXE"), "the interpreter whose PyTorch is checked (default: the build's)");
  add("device", text("D"), "cpu or cuda (default: cuda where there is one)");
  add("fault", text("F[,F...]"),
      fmt::format("switch on defects in the native pipeline: {}",
                  fmt::join(tracer::kFaultNames, ", "))
          .c_str());
  add("timeout", text("TIME"), "a worker that is silent for this long hangs (default: 20s)");
  add("memory", text("MB"), "a worker that holds more has exhausted memory (default: 8192)");
  return options;
}

std::vector<Target> read_targets(const Given& given, const Words& usual_names,
                                 std::string_view usual_shapes) {
  const Words names = given.has("pipeline") ? given.list("pipeline")
                      : given.has("fault")  ? Words{"native"}
                                            : usual_names;
  std::vector<const Pipeline*> chosen;
  for (const Pipeline& pipeline : pipelines()) {
    if (names.empty() || std::ranges::count(names, pipeline.name) > 0) chosen.push_back(&pipeline);
  }
  for (const std::string& name : names) {
    const Pipeline* pipeline = pipeline_named(name);
    if (pipeline == nullptr || name == "eager") {
      throw UsageError(fmt::format("unknown pipeline '{}'; there are {}", name, pipeline_names()));
    }
    if (std::ranges::count(chosen, pipeline) == 0) chosen.push_back(pipeline);
  }
  const std::string shapes = given.text("shapes", usual_shapes);
  if (shapes != "static" && shapes != "dynamic" && shapes != "both") {
    given.refuse("shapes", "static, dynamic or both");
  }
  std::vector<Target> targets;
  for (const Pipeline* pipeline : chosen) {
    for (const bool dynamic : {false, true}) {
      const bool is_wanted =
          shapes != (dynamic ? "static" : "dynamic") || !Target{pipeline, !dynamic}.exists();
      if (is_wanted && Target{pipeline, dynamic}.exists()) targets.push_back({pipeline, dynamic});
    }
  }
  return targets;
}

Setup read_setup(const Given& given, const Words& usual_pipelines = {},
                 std::string_view usual_shapes = "both") {
  Setup setup{read_targets(given, usual_pipelines, usual_shapes),
              given.text("python", kDefaultPython), given.text("device", "auto")};
  if (given.has("device") && setup.device != "cpu" && setup.device != "cuda") {
    given.refuse("device", "cpu or cuda");
  }
  setup.faults = given.list("fault");
  for (const std::string& fault : setup.faults) {
    if (std::ranges::count(tracer::kFaultNames, fault) == 0) {
      throw UsageError(fmt::format("unknown fault '{}'; there are {}", fault,
                                   fmt::join(tracer::kFaultNames, ", ")));
    }
    if (!setup.has_native()) throw UsageError("--fault needs the native pipeline");
  }
  if (setup.python.empty()) given.refuse("python", "an interpreter");
  setup.limits.timeout = given.duration("timeout").value_or(setup.limits.timeout);
  setup.limits.memory_mb = static_cast<int64_t>(
      given.number("memory", 512, uint64_t{1} << 30).value_or(setup.limits.memory_mb));
  return setup;
}

Words read_ops(const Given& given) {
  Words ops;
  for (const std::string& name : given.list("ops")) {
    const Words matching = ops_matching(name);
    if (matching.empty()) {
      throw UsageError(fmt::format("unknown operator '{}'; 'stridefuzz ops' lists them", name));
    }
    ops.insert(ops.end(), matching.begin(), matching.end());
  }
  return ops;
}

uint64_t usual_jobs() {
  cpu_set_t usable;
  sched_getaffinity(0, sizeof(usable), &usable);
  return std::clamp<uint64_t>(CPU_COUNT(&usable), 1, kUsualMostJobs);
}

int read_jobs(const Given& given) {
  return static_cast<int>(given.number("jobs", 1, kMaxJobs).value_or(usual_jobs()));
}

Policy read_policy(const Given& given) {
  Policy policy{.ops = read_ops(given)};
  if (given.has("forward-only")) policy.backward_percent = 0;
  if (const auto calls = given.number("calls", 1, policy.max_calls)) {
    policy.min_calls = policy.max_calls = policy.usual_max_calls = static_cast<int>(*calls);
  }
  return policy;
}

std::filesystem::path new_temporary_folder() {
  std::string path = std::filesystem::temp_directory_path() / "stridefuzz-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw EnvironmentError("cannot make a folder like " + path);
  return path;
}

}  // namespace

std::optional<RunSettings> parse_run(const Words& words) {
  po::options_description options = setup_options();
  auto add = options.add_options();
  add("out", text("DIR"), "the folder for summary.json and the repros (required)");
  add("time", text("TIME"), "stop after this long (default: 60s, unless --programs is given)");
  add("programs", text("N"), "stop after this many programs");
  add("seed", text("N"), "the same seed gives the same programs (default: a random one)");
  add("jobs", text("N"), "workers (default: one for each core, up to 8)");
  add("ops", text("A[,B...]"), "use only these compute operators; views stay available");
  add("calls", text("N"), "calls in each program (default: from 1 to 30)");
  add("forward-only", "generate no backward");
  add("unguided", "take programs as they come, without regard to coverage");
  add("max-findings", text("N"), "stop once there are this many findings");
  add("bytes", po::value<Words>()->value_name("FILE...")->multitoken(),
      "make the programs from these libFuzzer inputs, and keep them");
  add("keep-programs", "also write every generated program to DIR/programs");
  const auto given = Given::parse(words, R"(Usage: stridefuzz run [OPTIONS] --out DIR

Generates programs, compares pipelines with eager, and writes one repro for each cause.

  stridefuzz run --time 10m --out night
  stridefuzz run --pipeline fake --ops roll,native_group_norm --programs 200 --out roll
)",
                                  options);
  if (!given) return std::nullopt;
  RunSettings settings{.setup = read_setup(*given),
                       .time = given->duration("time"),
                       .programs = given->number("programs", 1, kAny),
                       .seed = given->number("seed", 0, kAny).value_or(std::random_device()()),
                       .jobs = read_jobs(*given),
                       .policy = read_policy(*given),
                       .guided = !given->has("unguided"),
                       .max_findings = given->number("max-findings", 1, kAny),
                       .out = given->text("out"),
                       .keep_programs = given->has("keep-programs")};
  if (settings.out.empty()) throw UsageError("run needs --out DIR");
  for (const std::string& path : given->paths("bytes")) {
    settings.byte_files.push_back(read_bytes(path));
    settings.programs = settings.byte_files.size();
    settings.keep_programs = true;
  }
  if (!settings.time && !settings.programs) settings.time = std::chrono::seconds(60);
  return settings;
}

std::optional<SweepSettings> parse_sweep(const Words& words) {
  po::options_description options = setup_options("fake", "static");
  auto add = options.add_options();
  add("out", text("DIR"), "the folder for sweep.tsv, summary.json and the repros (required)");
  add("ops", text("A[,B...]"), "sweep only these operators");
  add("samples", text("N"), "calls for each operator and layout class (default: 4)");
  add("seed", text("N"), "the same seed gives the same calls (default: 0)");
  add("jobs", text("N"), "workers (default: one for each core, up to 8)");
  const auto given = Given::parse(words, R"(Usage: stridefuzz sweep [OPTIONS] --out DIR

Tries every operator on every class of layout, forward and backward, and prints the rows of that
matrix in which a pipeline differs from eager.

  stridefuzz sweep --out sweep
  stridefuzz sweep --pipeline fake,decomp --ops roll,copysign --out two
)",
                                  options);
  if (!given) return std::nullopt;
  SweepSettings settings{.run = {.setup = read_setup(*given, {"fake"}, "static"),
                                 .seed = given->number("seed", 0, kAny).value_or(0),
                                 .jobs = read_jobs(*given),
                                 .out = given->text("out")},
                         .ops = read_ops(*given),
                         .samples = given->number("samples", 1, 1000).value_or(4)};
  if (settings.run.out.empty()) throw UsageError("sweep needs --out DIR");
  return settings;
}

std::optional<CheckSettings> parse_check(const Words& words) {
  po::options_description options =
      setup_options("all but native", "both if there are several bindings");
  options.add_options()("out", text("DIR"),
                        "the folder for summary.json and the repros (default: a temporary one)");
  const auto given = Given::parse(words, R"(Usage: stridefuzz check [OPTIONS] FILE.py...

Runs case files, which define program() and make_inputs(), and writes a minimal repro for each cause
of a difference from eager. A case file is code, and is run.

  stridefuzz check model_part.py
  stridefuzz check model_part.py --pipeline inductor --out found
)",
                                  options, /*takes_paths=*/true);
  if (!given) return std::nullopt;
  Words usual_pipelines;
  for (const Pipeline& pipeline : pipelines()) {
    if (pipeline.name != "native") usual_pipelines.push_back(pipeline.name);
  }
  CheckSettings settings{.run = {.setup = read_setup(*given, usual_pipelines),
                                 .guesses_causes = false,
                                 .out = given->text("out")},
                         .insists_on_shapes = given->has("shapes")};
  for (const std::string& path : given->paths()) {
    if (std::filesystem::path(path).extension() != ".py") {
      throw UsageError(path + ": check reads Python case files; for a program file, use replay");
    }
    read_bytes(path);  // Refuses one that is missing or too large, before PyTorch is started.
    settings.files.emplace_back(path);
  }
  if (settings.files.empty()) throw UsageError("check needs a case file");
  if (settings.run.out.empty()) settings.run.out = new_temporary_folder();
  return settings;
}

std::optional<ReplaySettings> parse_replay(const Words& words) {
  const auto given = Given::parse(words, R"(Usage: stridefuzz replay [OPTIONS] PATH...

Runs program files, or the folders that hold them, through each pipeline. Exits 1 if one shows a
finding that it has no `expect` line for.

  stridefuzz replay corpus
  stridefuzz replay night --python ~/nightly/bin/python
)",
                                  setup_options(), /*takes_paths=*/true);
  if (!given) return std::nullopt;
  const Words paths = given->paths();
  if (paths.empty()) throw UsageError("replay needs a program file or a folder");
  return ReplaySettings{read_setup(*given), {paths.begin(), paths.end()}};
}

std::optional<TraceSettings> parse_trace(const Words& words) {
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("device", text("D"), "cpu or cuda (default: cuda where there is one)");
  add("fault", text("F[,F...]"), "switch on defects, as for run");
  const auto given = Given::parse(words, R"(Usage: stridefuzz trace [OPTIONS] FILE

Prints a program's native graph after each pass, with symbolic sizes and strides.

  stridefuzz trace corpus/symbolic_shapes.sfz
)",
                                  options, /*takes_paths=*/true);
  if (!given) return std::nullopt;
  if (given->paths().size() != 1) throw UsageError("trace needs one program file");
  return TraceSettings{read_setup(*given), given->paths()[0]};
}

bool parse_ops(const Words& words) {
  return Given::parse(words, "Usage: stridefuzz ops\n\nLists the operators that `run` can emit.\n",
                      po::options_description("Options"))
      .has_value();
}

}  // namespace stridefuzz
