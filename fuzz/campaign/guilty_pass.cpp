#include "fuzz/campaign/guilty_pass.h"

#include "oracle/witness/witness.h"

namespace stridefuzz {

Cause cause_with_pass(Workers& workers, const Hit& minimised, bool tries_lowerings) {
  constexpr size_t kMostTried = 16;
  constexpr std::chrono::seconds kTimeForLowerings{15};
  Cause cause = settled_cause(minimised);
  const Target& target = minimised.target;
  if (!target.pipeline->takes_options() || is_fatal(cause.kind) ||
      first_failing_backend(workers, minimised.program, target, cause.kind) != target)
    return cause;
  const auto run_without = [&](const CompilerStep& step) {
    return workers.python().run_without(step, minimised.program, target);
  };
  const auto is_gone_in = [&](const Report& report) {
    return status_of(report, target).is_compared() &&
           std::ranges::none_of(find_mismatches(report, target), [&](const Mismatch& x) {
             return x.kind == cause.kind || !is_metadata(x.kind);
           });
  };
  const Report whole = run_without({});
  if (whole.runs.empty() || is_gone_in(whole)) return cause;
  const std::vector<CompilerStep>& steps = whole.runs[0].compiler_steps;
  const Clock::time_point enough = Clock::now() + kTimeForLowerings;
  for (size_t i = 0; i < std::min(steps.size(), kMostTried) && !cause.pass; ++i) {
    const bool is_tried =
        steps[i].kind != CompilerStep::Kind::lowering || (tries_lowerings && Clock::now() < enough);
    if (is_tried && is_gone_in(run_without(steps[i]))) cause.pass = steps[i];
  }
  return cause;
}

}  // namespace stridefuzz
