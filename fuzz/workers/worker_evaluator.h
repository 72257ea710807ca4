#pragma once

#include "fuzz/workers/worker.h"
#include "generators/evaluator.h"

namespace stridefuzz {

// Thrown out of the generator.
struct EagerDied {
  Program program;  // Up to the fatal call.
  Death death;
};

// Evaluates in a Python process, by _worker/operators/evaluator.py.
class WorkerEvaluator final : public Evaluator {
 public:
  WorkerEvaluator(Worker& worker, std::string_view device);

  void restart(const Program& program) override;
  Value define_last_input(const Program& program) override;
  std::optional<Results> run_last_call(const Program& program, int64_t max_elements) override;
  bool backward_runs(const Program& program) override;

  // Eager's most common error in the calls of the operator. Empty if there was none.
  std::string usual_complaint(const std::string& op) const;

 private:
  struct Complaint {
    std::string example;
    int times = 0;
  };

  Json step_for_call(const Program& program, size_t index) const;
  Json evaluate(const Program& program, Json step);
  void note_complaint(const std::string& op, const std::string& complaint);

  Worker& worker_;
  const std::string device_;
  // The steps of a restart, which go with the next request.
  std::optional<Json> repeated_;
  std::map<std::string, std::map<std::string, Complaint>> complaints_;  // By operator and wording.
};

// The order's programs. One in which eager dies ends at the fatal call.
std::vector<Generated> generate_in(Worker& worker, std::string_view device, const Order& order);

}  // namespace stridefuzz
