#pragma once

#include <memory>

#include "fuzz/workers/worker.h"
#include "oracle/repro/repro.h"

namespace stridefuzz {

// The supervisor's side of stridefuzz-engine, which generates and runs the native pipeline.
class EngineClient final : public Runner {
 public:
  // Starts the worker, without waiting for it.
  explicit EngineClient(Setup setup);

  // Throws EnvironmentError if the worker does not start.
  Environment environment();
  // Empty if the native pipeline runs there.
  std::string why_not_on_cuda();
  // Throws EnvironmentError unless the native pipeline shows a fault that is switched on for this.
  void run_canary();

  std::vector<Generated> generate(Order order);
  // The native graph after each pass.
  std::string describe(const Program& program);

  Report run(const Program& program, const Target& target) override;
  bool is_rejected_by_cpu(const Program& program, const Target& target) override;
  // Lets go of the GPU until the next program.
  void forget() { worker_->retire(); }

 private:
  Report run_with(const Program& program, const std::vector<std::string>& faults);

  Setup setup_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace stridefuzz
