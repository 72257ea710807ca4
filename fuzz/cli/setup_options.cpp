#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "fuzz/cli/arguments.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/os/paths.h"
#include "fuzz/workers/release.h"
#include "generators/schemas.h"
#include "program/text.h"
#include "tracer/fault_names.h"

namespace stridefuzz {
namespace {

std::string pipeline_names() {
  Words names;
  for (const Pipeline& pipeline : pipelines()) names.emplace_back(pipeline.name);
  return boost::join(names, ", ") + ", backend:NAME, exporter:NAME";
}

// --profile is of the backends and exporters that are chosen, or of all if there is none.
void apply_profiles(const Arguments& given, const std::vector<const Pipeline*>& chosen) {
  for (const Pipeline& pipeline : pipelines()) {
    Words lines;
    boost::split(lines, pipeline.promises.profile, boost::is_any_of("\n"));
    apply_profile(pipeline,
                  read_profile(profile_of(pipeline), lines, pipeline.name, /*is_users=*/false));
  }
  if (!given.has("profile")) return;
  const bool has_extension = std::ranges::any_of(chosen, &Pipeline::is_extension);
  const std::string file = given.text("profile");
  for (const Pipeline* pipeline : chosen) {
    if (pipeline->is_extension() || !has_extension)
      apply_profile(*pipeline, read_profile(profile_of(*pipeline), read_lines(file), file));
  }
}

std::vector<Target> read_targets(const Arguments& given, const Words& usual_names,
                                 std::string_view usual_shapes) {
  const Words names = given.has("pipeline") ? given.list("pipeline")
                      : given.has("fault")  ? Words{Target::in_engine().pipeline->name}
                                            : usual_names;
  std::vector<const Pipeline*> chosen;
  for (const Pipeline& pipeline : pipelines()) {
    const bool is_usual = pipeline.effort.is_default && !pipeline.effort.is_only_for_search;
    if (names.empty() ? is_usual : std::ranges::count(names, pipeline.name) > 0)
      chosen.push_back(&pipeline);
  }
  for (const std::string& name : names) {
    const Pipeline* pipeline = pipeline_named(name);
    if (pipeline == nullptr || pipeline == Target::eager().pipeline) {
      throw UsageError(fmt::format("unknown pipeline '{}'; there are {}", name, pipeline_names()));
    }
    if (std::ranges::count(chosen, pipeline) == 0) chosen.push_back(pipeline);
  }
  apply_profiles(given, chosen);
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

}  // namespace

Options setup_options(const std::string& usual_pipelines, const std::string& usual_shapes) {
  return {
      {"pipeline", "P[,P...]", pipeline_names() + " (default: " + usual_pipelines + ")"},
      {"shapes", "MODE", "static, dynamic or both (default: " + usual_shapes + ")"},
      {"python", "EXE",
       "the interpreter whose PyTorch is checked (default: the one that it is installed or built "
       "for)",
       Option::Takes::one_each_time},
      {"import", "MODULE", "load a module, a .py file or a shared library first; may be repeated",
       Option::Takes::one_each_time},
      {"profile", "FILE", "what the backend or exporter supports: dtypes, operators and the like"},
      {"device", "D", "cpu, cuda or cuda-mock (default: cuda where there is one)"},
      {"option", "NAME=VALUE",
       "fix an option of Inductor's, or with aot.NAME of AOT Autograd's; may be repeated",
       Option::Takes::one_each_time},
      {"fault", "F[,F...]",
       fmt::format("switch on defects in the native pipeline: {}",
                   fmt::join(tracer::kFaultNames, ", "))},
      {"timeout", "TIME", "a worker that is silent for this long hangs (default: 20s)"},
      {"memory", "MB", "a worker that holds more has exhausted memory (default: 8192)"}};
}

Setup read_setup(const Arguments& given, const Words& usual_pipelines,
                 std::string_view usual_shapes, bool takes_several_pythons) {
  const Words pythons = given.paths("python");
  if (pythons.size() > 1 && !takes_several_pythons) {
    throw UsageError("--python is given more than once");
  }
  const std::string python = pythons.empty() ? default_python() : pythons[0];
  use_operators_of(python);
  Setup setup{read_targets(given, usual_pipelines, usual_shapes), python,
              given.text("device", "auto")};
  if (setup.has_native() && (given.has("pipeline") || given.has("fault"))) require_engine();
  if (setup.has_only_native()) take_catalogue_from(nullptr);
  if (given.has("device") && !is_device(setup.device)) {
    given.refuse("device", "cpu, cuda or cuda-mock");
  }
  setup.names_pipelines = given.has("pipeline");
  setup.trusts_merged = given.has("trust-merged");
  setup.imports = given.paths("import");
  for (const std::string& text : given.paths("option")) {
    try {
      const auto [name, value] = parse_option(text);
      setup.options[name] = value;
    } catch (const std::domain_error& error) {
      throw UsageError(fmt::format("--option {}: {}", text, error.what()));
    }
    if (std::ranges::none_of(setup.targets, [](Target x) { return x.pipeline->takes_options(); }))
      throw UsageError("--option needs the pipeline inductor, triton or passes");
  }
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

}  // namespace stridefuzz
