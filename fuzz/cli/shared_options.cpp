#include "fuzz/cli/shared_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>

#include <boost/algorithm/string/join.hpp>

#include "fuzz/os/errors.h"
#include "fuzz/os/paths.h"
#include "generators/op_table.h"
#include "tracer/fault_names.h"

namespace stridefuzz {
namespace {

namespace po = boost::program_options;

constexpr uint64_t kMaxJobs = 1024;
constexpr uint64_t kUsualMostJobs = 8;  // Each holds a PyTorch in memory.

std::string pipeline_names() {
  Words names;
  for (const Pipeline& pipeline : pipelines()) names.emplace_back(pipeline.name);
  return boost::join(names, ", ") + ", backend:NAME";
}

std::vector<Target> read_targets(const Arguments& given, const Words& usual_names,
                                 std::string_view usual_shapes) {
  const Words names = given.has("pipeline") ? given.list("pipeline")
                      : given.has("fault")  ? Words{Target::in_engine().pipeline->name}
                                            : usual_names;
  std::vector<const Pipeline*> chosen;
  for (const Pipeline& pipeline : pipelines()) {
    if (names.empty() || std::ranges::count(names, pipeline.name) > 0) chosen.push_back(&pipeline);
  }
  for (const std::string& name : names) {
    const Pipeline* pipeline = pipeline_named(name);
    if (pipeline == nullptr || pipeline == Target::eager().pipeline) {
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

uint64_t usual_jobs() {
  cpu_set_t usable;
  sched_getaffinity(0, sizeof(usable), &usable);
  return std::clamp<uint64_t>(CPU_COUNT(&usable), 1, kUsualMostJobs);
}

}  // namespace

po::options_description setup_options(const std::string& usual_pipelines,
                                      const std::string& usual_shapes) {
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("pipeline", text("P[,P...]"),
      (pipeline_names() + " (default: " + usual_pipelines + ")").c_str());
  add("shapes", text("MODE"), ("static, dynamic or both (default: " + usual_shapes + ")").c_str());
  add("python", po::value<Words>()->value_name("EXE"),
      "the interpreter whose PyTorch is checked (default: the one that it is installed or built "
      "for)");
  add("import", po::value<Words>()->value_name("MODULE"),
      "load a module, a .py file or a shared library first; may be repeated");
  add("device", text("D"), "cpu or cuda (default: cuda where there is one)");
  add("fault", text("F[,F...]"),
      fmt::format("switch on defects in the native pipeline: {}",
                  fmt::join(tracer::kFaultNames, ", "))
          .c_str());
  add("timeout", text("TIME"), "a worker that is silent for this long hangs (default: 20s)");
  add("memory", text("MB"), "a worker that holds more has exhausted memory (default: 8192)");
  return options;
}

Setup read_setup(const Arguments& given, const Words& usual_pipelines,
                 std::string_view usual_shapes, bool takes_several_pythons) {
  const Words pythons = given.paths("python");
  if (pythons.size() > 1 && !takes_several_pythons) {
    throw UsageError("--python is given more than once");
  }
  Setup setup{read_targets(given, usual_pipelines, usual_shapes),
              pythons.empty() ? default_python() : pythons[0], given.text("device", "auto")};
  if (given.has("device") && setup.device != "cpu" && setup.device != "cuda") {
    given.refuse("device", "cpu or cuda");
  }
  setup.imports = given.paths("import");
  setup.faults = given.list("fault");
  for (const std::string& fault : setup.faults) {
    if (std::ranges::count(tracer::kFaultNames, fault) == 0) {
      throw UsageError(fmt::format("unknown fault '{}'; there are {}", fault,
                                   fmt::join(tracer::kFaultNames, ", ")));
    }
    if (!setup.has_native()) throw UsageError("--fault needs the native pipeline");
  }
  if (std::ranges::count(pythons, "") > 0) {
    throw UsageError("--python takes an interpreter, not ''");
  }
  setup.limits.timeout = given.duration("timeout").value_or(setup.limits.timeout);
  setup.limits.memory_mb = static_cast<int64_t>(
      given.number("memory", 512, uint64_t{1} << 30).value_or(setup.limits.memory_mb));
  return setup;
}

Words read_ops(const Arguments& given) {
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

int read_jobs(const Arguments& given) {
  return static_cast<int>(given.number("jobs", 1, kMaxJobs).value_or(usual_jobs()));
}

void add_jobs(po::options_description& options) {
  options.add_options()("jobs", text("N"), "workers (default: one for each core, up to 8)");
}

void add_known(po::options_description& options) {
  options.add_options()("known", text("FILE"),
                        "findings that are known: they are counted, and leave the exit code 0");
}

KnownFindings read_known(const Arguments& given) {
  return given.has("known") ? read_known(given.text("known")) : KnownFindings{};
}

}  // namespace stridefuzz
