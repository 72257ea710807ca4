#include "oracle/minimise.h"

#include <algorithm>
#include <span>

#include "oracle/complexity.h"
#include "oracle/misuse.h"
#include "oracle/reductions/reductions.h"
#include "program/text.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

// Calls go first, since every later check is then cheaper. Layouts come before ranks and sizes,
// because an arrangement follows those and explicit strides do not.
constexpr std::array<Reduction, 11> kReductions{
    isolate_call,       drop_bindings,      drop_outputs,      drop_calls,
    drop_circumstances, simplify_operators, simplify_layouts,  lower_ranks,
    shrink_sizes,       simplify_dtypes,    simplify_arguments};
constexpr size_t kStructuralReductions = 6;

// Wrong values are not shrunk below this distance, at which nobody takes them for rounding.
constexpr double kPlainlyWrong = 0.02;

class Minimiser {
 public:
  Minimiser(Runner& runner, Specimen specimen, const std::function<bool()>& may_go_on)
      : runner_(runner), may_go_on_(may_go_on), result_{std::move(specimen), 0, true} {}

  Minimised run(Depth depth) {
    const std::span reductions(kReductions.data(),
                               depth == Depth::full ? kReductions.size() : kStructuralReductions);
    if (best().hit.evidence) {
      least_distance_ = std::min(best().hit.evidence->distance / 2, kPlainlyWrong);
    }
    if (const auto direct = best().hit.direct_call) adopt(tidied(*direct), best().hit.target);
    for (bool changed = true; changed;) {
      const Target as_static{best().hit.target.pipeline, false};
      changed = best().hit.target.dynamic && as_static.exists() && adopt(best().program, as_static);
      for (const Reduction reduction : reductions) {
        while (apply(reduction)) changed = true;
      }
    }
    return result_;
  }

 private:
  Specimen& best() { return result_.specimen; }

  // Only a simpler program is tried, which is why minimising ends.
  bool apply(Reduction reduction) {
    const Complexity to_beat = complexity_of(best().program);
    for (const Program& candidate : reduction(best())) {
      if (!result_.finished) break;
      if (validate(candidate)) continue;
      const Program program = tidied(candidate);
      if (complexity_of(program) < to_beat && adopt(program, best().hit.target)) return true;
    }
    return false;
  }

  bool adopt(Program program, Target target) {
    program.expected.clear();
    if (!tried_.insert(target.label() + to_text(program)).second) return false;
    result_.finished = result_.finished && may_go_on_();
    if (!result_.finished) return false;
    ++result_.checks;
    Verdict verdict = judge(runner_, program, target);
    const auto hit = std::ranges::find(verdict.hits, best().hit.cause, &Hit::cause);
    if (hit == verdict.hits.end()) return false;
    if (best().hit.evidence && (!hit->evidence || hit->evidence->distance < least_distance_)) {
      return false;
    }
    if (misused_operands(program, verdict.eager) > misused_operands(best().program, best().eager)) {
      return false;
    }
    best() = {std::move(program), *hit, std::move(verdict.eager), best().keeps_operators};
    return true;
  }

  Runner& runner_;
  const std::function<bool()>& may_go_on_;
  Minimised result_;
  std::set<std::string> tried_;
  double least_distance_ = 0;
};

}  // namespace

Minimised minimise(Runner& runner, Specimen specimen, const std::function<bool()>& may_go_on,
                   Depth depth) {
  return Minimiser(runner, std::move(specimen), may_go_on).run(depth);
}

}  // namespace stridefuzz
