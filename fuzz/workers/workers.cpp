#include "fuzz/workers/workers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fuzz/os/errors.h"
#include "fuzz/os/paths.h"
#include "fuzz/os/process.h"
#include "fuzz/workers/release.h"
#include "fuzz/workers/worker_evaluator.h"
#include "generators/op_table.h"

namespace stridefuzz {

Workers::Workers(Setup setup) : setup_(std::move(setup)) {
  const std::vector<Target> chosen = setup_.targets;
  const bool lacks_engine = !why_no_engine().empty() && !setup_.has_only_native();
  for (const Target& target : chosen) {
    if (!lacks_engine || !target.pipeline->is_in_engine()) runner_for(target);
  }
  if (python_) use_operators_of(setup_.python);
  if (python_) lacks_ = python_->lacks();
  if (lacks_engine && setup_.has_native()) {
    lacks_.targets[Target::in_engine().label()] = why_no_engine();
  } else if (const std::string why = engine_ ? why_no_native() : ""; !why.empty()) {
    if (!python_) throw NoDevice("the native pipeline " + why);
    lacks_.targets[Target::in_engine().label()] = "it " + why;
    std::erase(setup_.targets, Target::in_engine());
    engine_.emplace(setup_);  // This one leaves the GPU alone.
    setup_.targets = chosen;
  } else if (engine_) {
    engine_->run_canary();
  }
  if (lacks_.targets.size() == setup_.targets.size()) {
    const auto& [label, why] = *lacks_.targets.begin();
    throw EnvironmentError(
        fmt::format("nothing can be checked: there is no {}, since {}", label, why));
  }
}

// A campaign has one device, so it is not to run on the CPU beside pipelines on a GPU.
std::string Workers::why_no_native() {
  if (!is_cuda(python_ ? python_->environment().device : setup_.device)) return "";
  if (python_ && python_->is_gpu_exclusive()) return "would need the exclusive GPU for itself";
  const std::string why = engine_->why_not_on_cuda();
  return why.empty() ? "" : "sees no CUDA device: " + why;
}

EngineClient& Workers::engine() { return engine_ ? *engine_ : engine_.emplace(setup_); }

PythonRunner& Workers::python() { return python_ ? *python_ : python_.emplace(setup_); }

Workers* Workers::base() {
  if (setup_.base && !base_) {
    Setup setup = setup_;
    setup.python = *std::exchange(setup.base, std::nullopt);
    setup.patch.clear();
    setup.targets.push_back(Target::eager());  // It may lack all the others.
    base_ = std::make_unique<Workers>(setup);
  }
  return base_.get();
}

Workers& Workers::twin() {
  if (!twin_) twin_ = std::make_unique<Workers>(setup_);
  return *twin_;
}

Runner& Workers::runner_for(const Target& target) {
  if (target.pipeline->is_in_engine()) return engine();
  return python();
}

Environment Workers::environment(const Target& target) {
  const bool is_native =
      target.pipeline->is_in_engine() && !lacks_.targets.contains(target.label());
  return is_native ? engine().environment() : python().environment();
}

std::vector<Generated> Workers::generate(const Order& order) {
  // Only the worker has loaded the user's operators.
  if (!custom_family().ops.empty())
    return generate_in(python().worker(), python().environment().device, order);
  if (generates_in_engine()) return engine().generate(order);
  if (!evaluator_ || evaluator_->needs_recycling()) {
    evaluator_.emplace(Command{setup_.python, python_launcher(), "evaluator"}, setup_.variables,
                       setup_.limits);
  }
  return generate_in(*evaluator_, "cpu", order);
}

bool Workers::confirms(const std::filesystem::path& repro, const Target& target) {
  if (!target.pipeline->is_in_engine()) return python().run_repro(repro, target) == true;
  Command command = native_replay_options(setup_, environment(target));
  command.insert(command.begin(),
                 {own_folder() / "stridefuzz", "replay", std::filesystem::absolute(repro)});
  if (is_cuda(environment(target).device)) engine().forget();  // The GPU may be exclusive.
  const Transcript said =
      run_to_end(command, setup_.limits.timeout + std::chrono::minutes(2), setup_.variables);
  return said.ending == "exit code 1" &&
         std::ranges::any_of(said.lines, [](const auto& x) { return x.starts_with(kStillFails); });
}

Report Workers::run(const Program& program, const Target& target) {
  const auto lack = lacks_.targets.find(target.label());
  if (lack != lacks_.targets.end()) return {{Run{.error = Error{kLacking, lack->second}}}};
  return runner_for(target).run(program, target);
}

bool Workers::is_rejected_by_cpu(const Program& program, const Target& target) {
  return runner_for(target).is_rejected_by_cpu(program, target);
}

std::vector<GraphCheck> Workers::measure(const Program& program, const Target& target) {
  return runner_for(target).measure(program, target);
}

Report Workers::run_steps(const Program& program, const Target& target, const Suspects& suspects) {
  return runner_for(target).run_steps(program, target, suspects);
}

Report Workers::run_without(const std::vector<CompilerStep>& steps, const Program& program,
                            const Target& target) {
  return runner_for(target).run_without(steps, program, target);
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
