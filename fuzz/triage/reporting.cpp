// The part of Triage that makes a record of a new bug.

#include <fmt/format.h>

#include <boost/scope_exit.hpp>

#include "fuzz/triage/confirm.h"
#include "fuzz/triage/triage.h"

namespace stridefuzz {

// `minimised` is null for a case as it is written.
void Triage::confirm(Workers& workers, Finding finding, const Hit* minimised,
                     const StoredJob& job) {
  bool is_confirmed = false;
  BOOST_SCOPE_EXIT_ALL(&) {
    if (!is_confirmed) ledger_.bugs.settle(finding.id, /*is_confirmed=*/false);
  };
  if (!confirm_failure(workers, finding, ledger_.folder.path())) {
    const Program* program = minimised != nullptr ? &finding.subject.program() : nullptr;
    return ledger_.set_aside(finding.id, program, "its repro did not fail in a fresh process");
  }
  // A wrong layout is a finding without a witness, which takes most of its time.
  const bool can_wait = is_metadata(finding.cause.kind) ||
                        (finding.target.pipeline->exposes_nodes() && queue_.is_crowded());
  const bool puts_off = minimised != nullptr && can_wait && !finding.location.step &&
                        !finding.target.pipeline->is_in_engine() && ledger_.settings.continues &&
                        ledger_.budget.limits_triage() && queue_.has_other_hit(job.symptom);
  Files files = describe(workers, finding, minimised, ledger_.folder.path(), !puts_off,
                         !ledger_.settings.has_cases);
  const Environment environment = workers.environment(finding.target);
  Record record = record_of(finding, environment.device);
  record.first_seen_s = job.seen_at;
  is_confirmed = true;
  ledger_.bugs.settle(finding.id, is_confirmed, finding.operand_condition);
  record.what.triggers = ledger_.bugs[finding.id].triggers;
  ledger_.counts.update([&](Summary& summary) {
    ledger_.folder.add_finding(record, std::move(files), summary.environment.torch_version);
    summary.unconfirmed.erase(record.id);
    if (!job.source.empty()) ++summary.sources[job.source].bugs;
  });
  if (puts_off) {
    TriageJob later{finding.id + "-witness", job};
    later.stored.pipeline = finding.target.pipeline->name;
    later.stored.dynamic = finding.target.dynamic;
    later.stored.kind = name_of(finding.cause.kind);
    later.stored.program = text_of(*minimised, environment);
    later.stored.symptom = later.id;
    later.stored.finding = finding.id;
    enqueue(std::move(later));
  }
  ledger_.save();
  announce(record, job);
  // A kernel that mistakes the layout of its out= tensor may have written beyond it.
  if (finding.target.pipeline->role.checks_eager) workers.python().forget();
}

void Triage::add_witness(Workers& workers, const std::string& id, std::vector<Hit> hits) {
  const std::optional<Record> stored = ledger_.folder.record_of(id);
  if (!stored || !stored->is_open()) return;
  for (Hit& hit : hits) {
    hit.is_minimal = true;
    hit.minimising = stored->what.minimising;
    std::optional<Finding> finding = make_finding(hit, locate_by_blame(hit));
    if (!finding || finding->cause.op != stored->what.op ||
        name_of(hit.cause.kind) != stored->what.kind)
      continue;
    finding->id = id;
    if (!confirm_failure(workers, *finding, ledger_.folder.path())) break;
    const Files files = describe(workers, *finding, &hit, ledger_.folder.path(),
                                 /*seeks_harm=*/true, /*is_generated=*/true);
    // A search that was cut short is not to pass for one that found nothing.
    if (stop_requested()) throw Stopped();
    ledger_.folder.complete(record_of(*finding, stored->what.device), files);
    return ledger_.save();
  }
  ledger_.progress.say(fmt::format("{} gets no witness, since it does not show in this run", id));
}

void Triage::announce(const Record& record, const StoredJob& job) {
  ledger_.progress.say(fmt::format("found {}: {}", record.id, record.what.title));
  const double gain = gain_from(record.what.priority, record.what.severity);
  if (const Source* source = source_named(job.source)) ledger_.budget.reward(*source, gain);
  for (const Target& target : ledger_.settings.setup.targets) {
    const Pipeline& pipeline = *target.pipeline;
    // A screen finds nothing in its own name.
    const bool screens_for_it = pipeline.role.only_screens && record.what.pass &&
                                pipeline.kin.stands_for == record.what.pipeline;
    if ((pipeline.name == record.what.pipeline || screens_for_it) &&
        target.dynamic == record.what.dynamic)
      ledger_.budget.reward(target, gain);
  }
  if (++announced_ == ledger_.settings.max_findings) request_stop();
}

}  // namespace stridefuzz
