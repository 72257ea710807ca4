#include "oracle/reduce/minimise.h"

#include <algorithm>
#include <span>

#include "oracle/reduce/reductions/reductions.h"
#include "program/operators.h"
#include "program/text.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

// Options and calls go first, since every later check is then cheaper. Layouts come before ranks
// and sizes, because an arrangement follows those and explicit strides do not.
constexpr std::array<Reduction, 15> kReductions{
    drop_options,     keep_a_part, isolate_call,       unwrap_regions,     drop_bindings,
    drop_outputs,     drop_calls,  drop_circumstances, simplify_operators, outgrow_options,
    simplify_layouts, lower_ranks, shrink_sizes,       simplify_dtypes,    simplify_arguments};
constexpr size_t kStructuralReductions = 9;

// Wrong values are not shrunk below this distance, at which nobody takes them for rounding.
constexpr double kPlainlyWrong = 0.02;

constexpr int kRunsIfSteady = 2;
constexpr int kTriesIfFlaky = 10;

constexpr size_t kScreenedTogether = 10;
constexpr size_t kLeastWorthScreening = 3;

class Minimiser {
 public:
  Minimiser(Runner& runner, Hit hit, const std::function<bool()>& may_go_on,
            const std::function<bool(const Hit&)>& is_wanted)
      : runner_(runner), may_go_on_(may_go_on), is_wanted_(is_wanted), best_(std::move(hit)) {
    is_structure_minimal_ = best_.is_minimal && best_.minimising.checks > 0;
    best_.is_minimal = true;
    best_.program.options = options_needed_by(best_);
  }

  Hit run(Depth depth) {
    const auto start = std::chrono::steady_clock::now();
    const std::span reductions(kReductions.data(),
                               depth == Depth::full ? kReductions.size() : kStructuralReductions);
    if (best_.evidence) {
      least_distance_ = std::min(best_.evidence->distance / 2, kPlainlyWrong);
    }
    needs_gpu_ = runner_.is_rejected_by_cpu(best_.program, best_.target);
    if (is_flaky()) tries_ = kTriesIfFlaky;
    if (const auto direct = best_.direct_call) adopt(tidied(*direct), best_.target);
    for (bool changed = true; changed;) {
      const Target as_static{best_.target.pipeline, false};
      changed = best_.target.dynamic && as_static.exists() && adopt(best_.program, as_static);
      // Those that an earlier pass has exhausted wait for a change.
      const size_t first = std::exchange(is_structure_minimal_, false) ? kStructuralReductions : 0;
      for (const Reduction reduction : reductions.subspan(first)) {
        while (apply(reduction)) changed = true;
      }
    }
    best_.minimising.seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return best_;
  }

 private:
  // Then a candidate that passes once is not ruled out, or the id would list needs that are none.
  bool is_flaky() {
    if (is_settled_at_once(best_.cause) || is_fatal(best_.cause.kind) || is_long(best_.program) ||
        best_.target.pipeline->effort.cost != Cost::cheap)
      return false;
    const auto passes = [&] {
      return std::ranges::count(judge(runner_, best_.program, best_.target).hits, best_.cause,
                                &Hit::cause) == 0;
    };
    for (int i = 0; i < kRunsIfSteady; ++i) {
      if (passes()) return true;
    }
    return false;
  }

  // Only a simpler program is tried, which is why minimising ends.
  bool apply(Reduction reduction) {
    const Complexity to_beat = complexity_of(best_.program);
    const Target target = best_.target;
    Candidates candidates;
    for (const Program& candidate : reduction(best_)) {
      if (validate(candidate)) continue;
      Program program = tidied(candidate);
      program.expected.clear();
      if (complexity_of(program) < to_beat) candidates.push_back(std::move(program));
    }
    for (size_t i = 0; i < candidates.size() && best_.is_minimal; ++i) {
      if (i % kScreenedTogether == 0) screen(std::span(candidates).subspan(i));
      if (adopt(candidates[i], target, reduction)) return true;
    }
    return false;
  }

  // Most of a compile's cost is fixed, so one compile rules out several candidates.
  void screen(std::span<const Program> candidates) {
    const Target target = best_.target;
    // An error does not say whose it is.
    if (target.pipeline->effort.cost != Cost::expensive || is_fatal(best_.cause.kind) ||
        best_.cause.kind == Kind::error || best_.cause.kind == Kind::accepts ||
        std::ranges::any_of(candidates, is_long) || !may_go_on_())
      return;
    Candidates valid;
    for (const Program& program :
         candidates.first(std::min(candidates.size(), kScreenedTogether))) {
      if (tried_.contains(key_of(program, target)) || std::ranges::count(valid, program) > 0 ||
          program.options != best_.program.options) {
        continue;
      }
      if (!may_assert(program) &&
          judge(runner_, program, Target::eager()).status == Verdict::Status::compared) {
        valid.push_back(program);
      }
    }
    if (valid.size() < kLeastWorthScreening) return;
    const auto cleared = clear_together(runner_, valid, target);
    for (size_t i = 0; i < valid.size(); ++i) {
      if (cleared[i]) tried_.insert(key_of(valid[i], target));
    }
  }

  bool may_assert(const Program& candidate) {
    return !needs_gpu_ && runner_.is_rejected_by_cpu(candidate, best_.target);
  }

  static std::string key_of(const Program& program, const Target& target) {
    return target.label() + to_text(program);
  }

  // These reductions change no more than what is called, so a bug that stays is still the same one.
  // A pipeline further down may then show it too, and a backward's block may become a forward.
  bool is_same_elsewhere(const Hit& hit, Reduction reduction) {
    const Hit& now = best_;
    const bool descends = hit.target.pipeline != now.target.pipeline && hit.phase == now.phase &&
                          (reduction == simplify_operators || reduction == drop_circumstances);
    return (descends || reduction == unwrap_regions) && !now.cause.op && !hit.cause.op &&
           hit.cause.kind == now.cause.kind && hit.cause.signature == now.cause.signature;
  }

  bool adopt(Program program, Target target, Reduction reduction = nullptr) {
    program.expected.clear();
    if (!keeps_given_values(program, best_.program)) return false;
    if (!tried_.insert(key_of(program, target)).second) return false;
    best_.is_minimal = best_.is_minimal && may_go_on_();
    if (!best_.is_minimal || may_assert(program)) return false;
    ++best_.minimising.checks;
    Verdict verdict = judge(runner_, program, target);
    for (int i = 1;
         i < tries_ && verdict.hits.empty() && verdict.status == Verdict::Status::compared; ++i) {
      verdict = judge(runner_, program, target);
    }
    const bool is_unexplained = is_long(best_.program) && !best_.cause.op;
    const auto hit = std::ranges::find_if(verdict.hits, [&](const Hit& other) {
      return other.cause == best_.cause || is_same_elsewhere(other, reduction) ||
             (is_unexplained && other.cause.kind == best_.cause.kind && other.evidence);
    });
    if (hit == verdict.hits.end()) return false;
    if (best_.evidence && !hit->evidence) return false;
    if (best_.evidence && hit->evidence->distance < least_distance_) {
      std::ranges::set_difference(needs_met_by(best_.program), needs_met_by(program),
                                  std::inserter(best_.needless, best_.needless.end()));
      return false;
    }
    if (misused_operands(program, verdict.eager) > misused_operands(best_.program, best_.eager)) {
      return false;
    }
    const auto strays_into = [&](const OperandCondition& known) {
      return std::ranges::any_of(conditions_met_by(*hit),
                                 [&](const auto& x) { return known.is_met_by(x); });
    };
    if (std::ranges::any_of(best_.avoids, strays_into)) return false;
    if (is_wanted_ && !is_wanted_(*hit)) return false;
    hit->in_base = best_.in_base;
    hit->avoids = best_.avoids;
    hit->needless = best_.needless;
    hit->keeps_operators = best_.keeps_operators;
    hit->is_minimal = true;
    hit->minimising = best_.minimising;
    best_ = std::move(*hit);
    return true;
  }

  Runner& runner_;
  const std::function<bool()>& may_go_on_;
  const std::function<bool(const Hit&)>& is_wanted_;
  Hit best_;
  std::set<std::string> tried_;
  double least_distance_ = 0;
  int tries_ = 1;
  bool is_structure_minimal_ = false;
  bool needs_gpu_ = false;  // If it does, the CPU's errors say nothing about a candidate.
};

}  // namespace

CompilerOptions options_needed_by(const Hit& minimised) {
  return minimised.target.pipeline->takes_options() ? minimised.program.options : CompilerOptions{};
}

Hit minimise(Runner& runner, Hit hit, const std::function<bool()>& may_go_on, Depth depth,
             const std::function<bool(const Hit&)>& is_wanted) {
  return Minimiser(runner, std::move(hit), may_go_on, is_wanted).run(depth);
}

}  // namespace stridefuzz
