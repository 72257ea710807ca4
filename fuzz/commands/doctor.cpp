#include <fmt/format.h>

#include <iostream>

#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/gpus.h"
#include "fuzz/workers/engine_client.h"
#include "fuzz/workers/python_runner.h"
#include "fuzz/workers/release.h"
#include "generators/op_table.h"
#include "program/build_info.h"

namespace stridefuzz {
namespace {

void say(std::string_view what, std::string_view finding) {
  std::cout << fmt::format("{:<24}{}", what, finding) << std::endl;
}

// These return whether the worker runs.

bool examine_engine(const Setup& setup) {
  if (!why_no_engine().empty()) {
    say("The native pipeline", "skipped: " + why_no_engine());
    return true;
  }
  try {
    EngineClient engine(setup);
    const Environment environment = engine.environment();
    say("The native pipeline", "LibTorch " + environment.torch_version);
    const std::string why = engine.why_not_on_cuda();
    if (setup.has_native()) say("Our CUDA kernels", why.empty() ? "available" : "not used: " + why);
    return true;
  } catch (const EnvironmentError& error) {
    say("The native pipeline", error.what());
    return false;
  }
}

void examine_mock() try {
  variables_for_mock_gpu();
  say("The mock GPU", "built");
} catch (const NoDevice& error) {
  say("The mock GPU", error.what());
}

bool examine_python(const Setup& setup) {
  say("Interpreter", setup.python);
  try {
    PythonRunner python(setup);
    for (const std::string& line : python.environment().versions) {
      const size_t colon = line.find(": ");
      say(line.substr(0, colon), line.substr(colon + 2));
    }
    const Lacks lacks = python.lacks();
    say("The generator", fmt::format("runs its {} operators in {}", op_names().size(),
                                     generates_in_engine() ? "LibTorch" : "Python"));
    say("Operators lacking", std::to_string(lacks.ops.size()));
    if (lacks.abilities.empty()) say("Abilities lost", "none");
    for (const std::string& ability : lacks.abilities) say("Ability lost", "it cannot " + ability);
    for (const Target& target : setup.targets) {
      const auto lack = lacks.targets.find(target.label());
      if (!target.pipeline->is_in_engine()) {
        const bool is_simulated = target.pipeline->is_simulated_on(python.environment().device);
        const std::string available = is_simulated ? "available, simulated" : "available";
        say(target.label(), lack == lacks.targets.end() ? available : "skipped: " + lack->second);
      }
    }
    return true;
  } catch (const EnvironmentError& error) {
    say("PyTorch", error.what());
    return false;
  }
}

}  // namespace

int doctor(const Setup& setup) {
  say("stridefuzz", kVersion);
  const bool has_engine = examine_engine(setup);
  examine_mock();
  return examine_python(setup) && has_engine ? kExitNothingNew : kExitEnvironment;
}

}  // namespace stridefuzz
