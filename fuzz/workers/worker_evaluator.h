#pragma once

#include "fuzz/workers/python_runner.h"
#include "generators/evaluator.h"

namespace stridefuzz {

// Thrown out of the generator.
struct EagerDied {
  Program program;  // Up to the fatal call.
  Death death;
};

// Evaluates in the user's PyTorch, which alone has the user's operators. It takes no regions.
class WorkerEvaluator final : public Evaluator {
 public:
  explicit WorkerEvaluator(PythonRunner& runner);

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

  Json evaluate(const Program& program, const std::string& source, const std::string& name,
                const std::vector<std::string>& operands = {});
  void note_complaint(const std::string& op, const std::string& complaint);

  PythonRunner& runner_;
  const std::string device_;
  std::map<std::string, std::map<std::string, Complaint>> complaints_;  // By operator and wording.
};

}  // namespace stridefuzz
