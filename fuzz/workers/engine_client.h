#pragma once

#include <memory>
#include <optional>

#include "fuzz/workers/setup.h"
#include "generators/features.h"
#include "generators/policy.h"
#include "oracle/blame/judge.h"
#include "oracle/repro/repro.h"

namespace stridefuzz {

class Worker;

struct Generated {
  // If eager died on the way, the program up to the fatal call. Nothing if the worker was lost.
  std::optional<Program> program;
  // Set if the engine has already run it natively, and found nothing.
  std::optional<Verdict::Status> native_status;
  Features features;
};

// What the engine is to generate: the programs numbered from `first` on.
struct Order {
  Policy policy;
  uint64_t seed = 0;
  uint64_t first = 0;
  uint64_t count = 1;
  std::vector<Program> parents;             // The first programs are mutants of these.
  std::vector<std::vector<uint8_t>> bytes;  // For each program, in place of the seed.
  bool with_features = false;
  bool screens = false;  // It is also to run each program natively.
};

// The supervisor's side of stridefuzz-engine, which generates and runs the native pipeline.
class EngineClient final : public Runner {
 public:
  // Starts the worker, without waiting for it.
  explicit EngineClient(Setup setup);
  ~EngineClient() override;

  // Throws EnvironmentError if the worker does not start, or lacks the device.
  Environment environment();
  // Throws EnvironmentError unless the native pipeline shows a fault that is switched on for this.
  void run_canary();

  std::vector<Generated> generate(const Order& order);
  // The native graph after each pass.
  std::string describe(const Program& program);

  Report run(const Program& program, const Target& target) override;

 private:
  Report run_with(const Program& program, const std::vector<std::string>& faults);

  Setup setup_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace stridefuzz
