#include "fuzz/workers/workers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fuzz/os/errors.h"
#include "fuzz/os/paths.h"
#include "fuzz/os/process.h"

namespace stridefuzz {

Workers::Workers(Setup setup) : setup_(std::move(setup)) {
  for (const Target& target : setup_.targets) runner_for(target);
  if (python_) lacks_ = python_->lacks();
  if (engine_) engine_->run_canary();
  if (lacks_.targets.size() == setup_.targets.size()) {
    const auto& [label, why] = *lacks_.targets.begin();
    throw EnvironmentError(
        fmt::format("nothing can be checked: there is no {}, since {}", label, why));
  }
}

EngineClient& Workers::engine() { return engine_ ? *engine_ : engine_.emplace(setup_); }

PythonRunner& Workers::python() { return python_ ? *python_ : python_.emplace(setup_); }

Runner& Workers::runner_for(const Target& target) {
  if (target.pipeline->is_in_engine()) return engine();
  return python();
}

Environment Workers::environment(const Target& target) {
  return target.pipeline->is_in_engine() ? engine().environment() : python().environment();
}

bool Workers::confirms(const std::filesystem::path& repro, const Target& target) {
  if (!target.pipeline->is_in_engine()) return python().run_repro(repro, target) == true;
  Command command = native_replay_options(setup_, environment(target));
  command.insert(command.begin(),
                 {own_folder() / "stridefuzz", "replay", std::filesystem::absolute(repro)});
  const Transcript said =
      run_to_end(command, setup_.limits.timeout + std::chrono::minutes(2), setup_.variables);
  return said.ending == "exit code 1" &&
         std::ranges::any_of(said.lines, [](const auto& x) { return x.starts_with(kStillFails); });
}

Report Workers::run(const Program& program, const Target& target) {
  return runner_for(target).run(program, target);
}

Report Workers::run_steps(const Program& program, const Target& target, const Suspects& suspects) {
  return runner_for(target).run_steps(program, target, suspects);
}

std::vector<std::string> native_replay_options(const Setup& setup, const Environment& environment) {
  std::vector<std::string> options{"--pipeline", Target::in_engine().pipeline->name, "--device",
                                   environment.device};
  if (!setup.faults.empty()) {
    options.insert(options.end(), {"--fault", fmt::format("{}", fmt::join(setup.faults, ","))});
  }
  return options;
}

}  // namespace stridefuzz
