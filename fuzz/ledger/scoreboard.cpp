#include "fuzz/ledger/scoreboard.h"

#include "program/digest.h"
#include "program/text.h"

namespace stridefuzz {

void Scoreboard::update(const std::function<void(Summary&)>& change) {
  const std::lock_guard lock(mutex_);
  change(summary_);
}

Summary Scoreboard::summary() {
  const std::lock_guard lock(mutex_);
  return summary_;
}

void Scoreboard::tally(const Program& program, const Verdict& verdict, const Target& target,
                       const std::string& file) {
  std::set<std::pair<Exemption, std::string>> counted;
  for (const Exempted& use : verdict.exempted) {
    if (counted.emplace(use.why, use.kind).second) count_exempted(use, target, program, file);
  }
  if (target.is_eager()) return;
  update([&](Summary& summary) {
    summary.unrepeatable += verdict.status == Verdict::Status::unrepeatable ? 1 : 0;
    PipelineTally& tally = summary.pipelines[target.label()];
    tally.refused += verdict.status == Verdict::Status::refused ? 1 : 0;
    tally.skipped += verdict.status == Verdict::Status::skipped ? 1 : 0;
    tally.outputs += verdict.outputs;
    tally.unjudged_outputs += verdict.unjudged_outputs;
    const Pipeline& pipeline = *target.pipeline;
    const bool is_rejected = counted.contains({Exemption::variant_rejected, ""});
    for (const Call& call : program.calls) {
      if (pipeline.role.is_asked_by_author && pipeline.role.checks(call) &&
          (is_rejected || verdict.is_compared()))
        summary.authors_checks[{pipeline.name, call.op}] |= !is_rejected;
    }
    if (!verdict.is_compared()) return;
    ++tally.compared;
    tally.trials += program.bindings.size();
    tally.calls += program.calls.size();
    for (const Call& call : program.calls) summary.exercised_ops.insert(call.op);
  });
}

void Scoreboard::count(const std::optional<Program>& program) {
  const uint64_t digest = digest_of(program ? to_text(*program) : "");
  update([&](Summary& summary) {
    ++summary.programs;
    summary.programs_digest += digest;
  });
}

void Scoreboard::count_case(const Program& listing, const Verdict& verdict, const Target& target,
                            const std::string& label, const std::set<std::string>& findings,
                            bool has_unconfirmed) {
  CaseResult result{label, target.label(), verdict.status, findings, {}, has_unconfirmed};
  for (const Exempted& use : verdict.exempted) {
    if (use.leaves_values()) result.not_compared.insert(use.why);
  }
  tally(listing, verdict, target, label);
  update([&](Summary& summary) { summary.cases.push_back(result); });
}

void Scoreboard::count_local(const LocalTally& tally, const std::string& label,
                             const std::optional<Origin>& call_site, uint64_t calls) {
  if (!tally.has_compared()) return;
  update([&](Summary& summary) {
    CheckedFunction& function = summary.checked.emplace_back(tally.summary(label, call_site));
    function.steps = std::max(function.steps, calls);
    std::ranges::copy(tally.kernels(label, call_site), std::back_inserter(summary.kernels));
  });
}

void Scoreboard::count_valid(const Program& program) {
  update([&](Summary& summary) {
    ++summary.valid;
    summary.nodes += program.calls.size();
  });
}

void Scoreboard::count_exempted(const Exempted& use, const Target& target, const Program& program,
                                const std::string& file, uint64_t times) {
  const std::lock_guard lock(mutex_);
  NotCompared& entry = summary_.not_compared[{target.label(), name_of(use.why), use.kind}];
  if (entry.count == 0) entry = {0, file.empty() ? to_text(program) : file, use.message};
  entry.count += times;
}

bool Scoreboard::has_exempted(const Exempted& use, const Target& target) {
  const std::lock_guard lock(mutex_);
  return summary_.not_compared.contains({target.label(), name_of(use.why), use.kind});
}

void Scoreboard::leave_open(std::string why) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(summary_.inconclusive, why) == 0)
    summary_.inconclusive.push_back(std::move(why));
}

}  // namespace stridefuzz
