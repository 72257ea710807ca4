#pragma once

#include <filesystem>
#include <optional>

#include "fuzz/workers/engine_client.h"
#include "fuzz/workers/python_runner.h"

namespace stridefuzz {

// How `stridefuzz replay` says that a program shows its finding.
inline constexpr const char* kStillFails = "still fails";

// One job's workers, as one runner. Each is started when it is known to be needed.
class Workers final : public Runner {
 public:
  // Throws EnvironmentError if none of the chosen pipelines can run.
  explicit Workers(Setup setup);

  const Setup& setup() const { return setup_; }
  EngineClient& engine();
  PythonRunner& python();
  // Those of --base, or without --patch. Null if neither is given.
  Workers* base();
  // The same, in an interpreter of their own. New workers are forks, and keep their interpreter's
  // addresses.
  Workers& twin();
  void end_twin() { twin_.reset(); }
  // Where the target runs.
  Environment environment(const Target& target);
  const Lacks& lacks() const { return lacks_; }
  // In the engine if that has the release under test, or else with that release's Python.
  std::vector<Generated> generate(const Order& order);

  // The next request goes to a new process.
  void forget() {
    if (python_) python_->forget();
    if (engine_) engine_->forget();
  }

  // Whether the repro, in a fresh process, says that its bug is there.
  bool confirms(const std::filesystem::path& repro, const Target& target);

  Report run(const Program& program, const Target& target) override;
  Report run_steps(const Program& program, const Target& target, const Suspects& suspects) override;
  Report run_without(const std::vector<CompilerStep>& steps, const Program& program,
                     const Target& target) override;
  std::vector<GraphCheck> measure(const Program& program, const Target& target) override;
  bool is_rejected_by_cpu(const Program& program, const Target& target) override;

 private:
  Runner& runner_for(const Target& target);
  std::string why_no_native();

  Setup setup_;
  std::optional<PythonRunner> python_;
  std::optional<EngineClient> engine_;
  std::optional<Worker> evaluator_;  // For the generator, in the engine's place.
  Lacks lacks_;
  std::unique_ptr<Workers> base_;
  std::unique_ptr<Workers> twin_;
};

// The options with which `stridefuzz replay` shows a finding of the native pipeline.
std::vector<std::string> native_replay_options(const Setup& setup, const Environment& environment);

}  // namespace stridefuzz
