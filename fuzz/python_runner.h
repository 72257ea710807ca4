#pragma once

#include <memory>

#include "fuzz/settings.h"
#include "oracle/observation.h"
#include "oracle/repro.h"

namespace stridefuzz {

class Worker;

// Runs programs in a warm worker in the user's PyTorch.
class PythonRunner final : public Runner {
 public:
  // Starts the worker, without waiting for it.
  explicit PythonRunner(Setup setup);
  ~PythonRunner() override;

  // Throws EnvironmentError if the worker does not start, or lacks the device.
  Environment environment();
  // Throws EnvironmentError unless each pipeline shows a mismatch that was planted for it.
  void prove_sight();

  Report run(const Program& program, const Target& target) override;
  Report run_steps(const Program& program, const Target& target, size_t binding) override;

 private:
  Report ask(const Program& program, const Target& target, std::optional<size_t> steps_of_binding);

  Setup setup_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace stridefuzz
