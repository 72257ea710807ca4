#include "fuzz/campaign/triage.h"

#include <boost/scope_exit.hpp>

#include "fuzz/campaign/base.h"
#include "fuzz/campaign/guilty_pass.h"
#include "fuzz/campaign/layout_laws.h"
#include "fuzz/campaign/natural.h"
#include "fuzz/os/process.h"
#include "oracle/reduce/minimise.h"
#include "oracle/witness/witness.h"

namespace stridefuzz {
namespace {

// A check takes seconds in Inductor, and the timeout for a hang, so there has to be an end. Once
// the blame is settled, the rest is polish.
constexpr std::chrono::seconds kTimeForBlame{90};
constexpr std::chrono::seconds kTimeForPolish{20};
// A pattern fixes its calls and their ranks, so nearly every further try fails.
constexpr std::chrono::seconds kTimeForPolishOfPattern{6};
constexpr const char* kOutOfTime = "time ran out before it was minimised";

// One that the base does not show is not to drift to a program on which it does.
std::function<bool(const Hit&)> stays_new(Workers& workers, const Hit& hit) {
  const bool is_new = workers.base() != nullptr && !hit.in_base && !base_shows(workers, hit);
  return [&workers, is_new](const Hit& other) { return !is_new || !base_shows(workers, other); };
}

// Nor is a wrong result to drift from ordinary code to a call that only torch.ops can make.
std::function<bool(const Hit&)> stays_of_interest(Workers& workers, const Hit& hit) {
  const bool is_public = is_silent(hit.cause.kind) && hit.evidence && !is_long(hit.program) &&
                         !hit.target.pipeline->is_in_engine() && has_public_form(workers, hit);
  return [&workers, is_public, is_new = stays_new(workers, hit)](const Hit& other) {
    return is_new(other) && (!is_public || has_public_form(workers, other));
  };
}

// It is counted, unless `verify` may be about it.
bool is_passed_over(Ledger& ledger, const Hit& hit, const Cause& cause, bool is_settled) {
  if (!hit.in_base || may_be_verified(ledger.settings(), cause, is_settled)) return false;
  ledger.count_exempted({Exemption::in_base, id_of(cause)}, hit.target, hit.program);
  return true;
}

// Nothing if the deadline came first.
std::optional<Hit> minimised(Workers& workers, const Hit& hit, Depth depth, Clock::duration time,
                             Clock::time_point deadline) {
  const auto enough = std::min(deadline, Clock::now() + time);
  const bool may_use_clang = hit.target.pipeline->builds_kernels && hit.cause.kind != Kind::error;
  if (may_use_clang) workers.python().allow_clang(true);
  BOOST_SCOPE_EXIT_ALL(&) {
    if (may_use_clang) workers.python().allow_clang(false);
  };
  Hit result = minimise(
      workers, hit, [&] { return Clock::now() < enough; }, depth,
      depth == Depth::full ? stays_of_interest(workers, hit) : stays_new(workers, hit));
  // A worker's death cost the time that it took, and is not to be lost for the lack of it.
  if (!result.is_minimal && Clock::now() >= deadline && !is_fatal(hit.cause.kind))
    return std::nullopt;
  return result;
}

// `minimised` is null for a case as it is written.
std::string confirm_claimed(Workers& workers, Ledger& ledger, Finding finding,
                            const Hit* minimised) {
  const Environment environment = workers.environment(finding.target);
  finding.is_simulated = finding.target.pipeline->is_simulated_on(environment.device) ||
                         environment.device == kMockDevice;
  if (finding.is_simulated) finding.title += " (simulated)";
  if (!confirm_failure(workers, finding, ledger.folder())) {
    const Program* program = finding.case_source.empty() ? &finding.program : nullptr;
    return ledger.set_aside(finding.id, program, "its repro did not fail in a fresh process");
  }
  IssueContext context;
  if (Workers* base = workers.base();
      base != nullptr && minimised != nullptr && !minimised->in_base) {
    const std::string release = base->environment(Target::eager()).torch_version;
    if (release != environment.torch_version) context.passes_in = release;
  }
  try {
    if (minimised != nullptr) {
      finding.condition = condition_of(workers, *minimised);
      // That a flaky one passes at some rank says nothing.
      finding.operand_condition = finding.flaky ? condition_needed_by(*minimised)
                                                : operand_condition_of(workers, *minimised);
    }
    look_for_harm(workers, finding, ledger.folder());
    finding.laws = infer_laws(workers, finding);
    context.collect_env =
        finding.target.pipeline->is_in_engine() ? "" : workers.python().collect_env();
  } catch (const Stopped&) {
    // It is a finding already, and is reported with what is known.
  }
  ledger.report(record_of(finding, environment.device),
                files_of(finding, workers.setup(), environment, context));
  // A kernel that mistakes the layout of its out= tensor may have written beyond it.
  if (finding.target.pipeline->checks_eager) workers.python().forget();
  return finding.id;
}

std::optional<Hit> behind(Workers& workers, const Hit& rough, const Program& whole) {
  if (rough.target.pipeline->second_opinions.empty()) return deeper_cause(workers, rough);
  return workers.setup().faults.empty() ? shown_by_pytorch_alone(workers, rough, whole)
                                        : std::nullopt;
}

// The blame is settled.
std::string finish(Workers& workers, Ledger& ledger, Hit rough, Clock::time_point deadline) {
  Cause cause = cause_with_pass(workers, rough);
  // Its id is taken by a finding whose condition it does not meet, and its own is yet to be seen.
  const bool is_beside = ledger.is_beside(cause, rough);
  if (is_beside) cause.variant = "other";
  std::string id = ledger.id_for(cause);
  if (!is_beside && !ledger.claim(cause)) return id;
  rough.avoids = ledger.conditions_below(rough);
  const bool is_pattern = cause.pass && cause.pass->kind == CompilerStep::Kind::pattern;
  std::optional<Hit> smallest = minimised(
      workers, rough, Depth::full, is_pattern ? kTimeForPolishOfPattern : kTimeForPolish, deadline);
  if (!smallest) return ledger.set_aside(id, &rough.program, kOutOfTime);
  smallest = with_natural_values(workers, *smallest, stays_of_interest(workers, *smallest));
  std::optional<Finding> finding = make_finding(*smallest);
  if (!finding)
    return ledger.set_aside(id, &smallest->program, "it does not show in the program's results");
  finding->cause = cause_with_pass(workers, *smallest, /*tries_lowerings=*/true);
  const std::optional<OperandCondition> condition = condition_needed_by(*smallest);
  const bool is_variant = condition && ledger.is_beside(finding->cause, *smallest) &&
                          !ledger.widens(finding->cause, *condition);
  if (is_variant) finding->cause.variant = words_of(*condition);
  finding->id = ledger.id_for(finding->cause);
  if (finding->id != id) {
    // With plainer operands, something has turned out to be needless.
    ledger.release(id);
    ledger.remember(pattern_of(*smallest, *smallest), finding->id);
    if (!ledger.claim(finding->cause)) return finding->id;
  }
  return confirm_claimed(workers, ledger, *finding, &*smallest);
}

}  // namespace

std::string triage(Workers& workers, Ledger& ledger, const Hit& hit, Clock::time_point deadline) {
  if (is_passed_over(ledger, hit, hit.in_base.value_or(hit.cause), /*is_settled=*/false))
    return id_of(hit.cause);
  if (const std::optional<std::string> known = ledger.recognise(hit)) return *known;
  if (ledger.lists_apart(hit)) return id_of(hit.cause);
  if (is_settled_at_once(hit.cause)) return finish(workers, ledger, hit, deadline);

  const std::optional<Hit> rough =
      minimised(workers, hit, Depth::structure, kTimeForBlame, deadline);
  if (!rough) return ledger.set_aside(ledger.id_for(hit.cause), &hit.program, kOutOfTime);
  const Cause cause = settled_cause(*rough);
  if (!hit.cause.op && is_passed_over(ledger, hit, cause, /*is_settled=*/true)) return id_of(cause);
  // The owner of a case is to hear of an operator that is in it.
  if (!hit.cause.op && cause.op && !ledger.guesses_causes() &&
      std::ranges::count(hit.program.calls, *cause.op, &Call::op) == 0) {
    Hit with_own_operators = hit;
    with_own_operators.keeps_operators = true;
    return triage(workers, ledger, with_own_operators, deadline);
  }
  std::optional<Hit> deeper = behind(workers, *rough, hit.program);
  if (deeper) deeper->minimising = rough->minimising;
  if (deeper && hit.in_base) deeper->in_base = deeper->cause;
  std::string id = deeper ? triage(workers, ledger, *deeper, deadline)
                          : finish(workers, ledger, *rough, deadline);
  ledger.remember(pattern_of(hit, *rough), id);
  return id;
}

std::string triage(Workers& workers, Ledger& ledger, Finding finding) {
  finding.cause.on_cuda = is_cuda(workers.environment(finding.target).device);
  finding.id = ledger.id_for(finding.cause);
  return ledger.claim(finding.cause) ? confirm_claimed(workers, ledger, finding, nullptr)
                                     : finding.id;
}

}  // namespace stridefuzz
