#pragma once

#include "oracle/compare/local_error.h"

namespace stridefuzz {

// docs/reference/summary.md describes the fields of these two.
struct KernelResult {
  std::string function;
  std::string name;
  Phase phase = Phase::forward;
  std::optional<Origin> source;
  double error = 0;  // The largest, in rounding errors of its dtype.
  LocalVerdict::Is verdict = LocalVerdict::Is::not_compared;
};
STRIDEFUZZ_JSON(KernelResult, function, name, phase, source, error, verdict)

struct CheckedFunction {
  std::string name;
  uint64_t steps = 0;
  uint64_t checked_steps = 0;
  uint64_t kernels = 0;
  uint64_t checked_kernels = 0;
  std::optional<double> eager_error;
  std::optional<double> compiled_error;
  std::optional<KernelResult> largest;
  std::optional<double> smallest_caught;
};
STRIDEFUZZ_JSON(CheckedFunction, name, steps, checked_steps, kernels, checked_kernels, eager_error,
                compiled_error, largest, smallest_caught)

// What all checks of one compiled function have shown.
class LocalTally {
 public:
  struct News {
    std::vector<LocalMismatch> mismatches;  // In places that had none.
    bool is_complete = true;                // Another call would tell no more.
  };
  News add(const GraphCheck& check);

  const std::vector<LocalMismatch>& mismatches() const { return mismatches_; }
  // For each thing that a check has left unjudged.
  std::vector<Exempted> exempted() const;
  // Why a graph was never compared, or has a result that differs and could not be judged.
  std::set<std::string> gaps() const;
  bool has_compared() const { return !steps_.empty(); }
  bool has_graph() const;
  uint64_t nodes() const { return nodes_; }
  std::vector<KernelResult> kernels(const std::string& function,
                                    const std::optional<Origin>& call_site) const;
  CheckedFunction summary(const std::string& function,
                          const std::optional<Origin>& call_site) const;

 private:
  // Over all checks. One with no name stands for its whole level.
  struct Result {
    bool was_compared = false;
    std::optional<Exempted> left;  // Why a check has not compared it.
  };

  // One phase of one graph.
  struct Part {
    std::map<std::pair<Level, std::string>, Result> results;
    std::map<std::pair<Level, std::string>, double> smallest;
    std::vector<KernelResult> kernels;
    bool is_wrong = false;  // In a kernel or a pass, which spoils its ends too.

    bool has_compared(Level level) const;
    // The narrower levels have judged all that leads to this result.
    bool is_judged_in_steps(const std::string& name) const;
  };

  static void note_kernels(Part& part, const Measure& measure, const LocalVerdict& verdict);
  bool is_news(const LocalMismatch& mismatch, const GraphCheck& check);

  std::map<std::pair<std::string, Phase>, Part> parts_;
  std::vector<LocalMismatch> mismatches_;
  std::set<std::pair<std::string, uint64_t>> steps_;
  uint64_t nodes_ = 0;
  std::optional<double> eager_error_;
  std::optional<double> compiled_error_;
};

}  // namespace stridefuzz
