// The part of Triage that takes a mismatch in one kernel of a program to a finding.

#include <fmt/format.h>

#include "fuzz/os/machine.h"
#include "fuzz/triage/base.h"
#include "fuzz/triage/local_findings.h"
#include "fuzz/triage/triage.h"
#include "oracle/reduce/reductions/reductions.h"
#include "program/digest.h"
#include "program/python.h"
#include "program/text.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

constexpr std::chrono::seconds kTimeForKernel{40};
constexpr const char* kNameOfBlock = "kernel";
constexpr std::array<Reduction, 5> kReductionsForKernel{drop_options, keep_a_part, drop_outputs,
                                                        drop_calls, drop_circumstances};

std::optional<LocalMismatch> first_wrong(Workers& workers, const Program& program,
                                         const Target& target) {
  const LocalTally tally = tally_of(workers, program, target);
  return tally.mismatches().empty() ? std::nullopt : std::optional(tally.mismatches()[0]);
}

// Returns whether the program has become simpler.
bool reduce_once(Workers& workers, Hit& hit, LocalMismatch& mismatch, Reduction reduction,
                 Clock::time_point deadline) {
  for (const Program& candidate : reduction(hit)) {
    if (Clock::now() > deadline) return false;
    if (validate(candidate)) continue;
    const Program program = tidied(candidate);
    if (complexity_of(program) >= complexity_of(hit.program)) continue;
    const Verdict eager = judge(workers, program, Target::eager());
    const auto own = eager.is_compared() ? first_wrong(workers, program, hit.target) : std::nullopt;
    ++hit.minimising.checks;
    if (!own || own->phase != mismatch.phase || own->measure.level != mismatch.measure.level)
      continue;
    hit.program = program;
    hit.eager = eager.eager;
    mismatch = *own;
    return true;
  }
  return false;
}

Finding finding_in_kernel(Workers& workers, Program program, const Target& target,
                          LocalMismatch mismatch) {
  mismatch.measure.origins.clear();  // They are lines of a text that nobody has.
  Finding finding = finding_of(mismatch, target, kNameOfBlock, {});
  const std::string source = "import torch\n\n\n" +
                             to_python(program, tensor_device(workers.environment(target).device)) +
                             workers.python().reply_to("harness").get<std::string>();
  const CaseUse use{.has_harness = true, .freezes = freezes(program.options)};
  drop_backward(program);
  finding.subject = Subject(Case{source, std::move(program), use});
  finding.first_backend = target.pipeline;
  return finding;
}

}  // namespace

void Triage::submit(Workers& workers, const Program& program, const Source& source,
                    const Target& target, const LocalMismatch& mismatch) {
  ledger_.counts.update([&](Summary& summary) { ++summary.sources[source.name].hits; });
  const Cause cause = finding_of(mismatch, target, kNameOfBlock, {}).cause;
  const std::string symptom = id_of(cause);
  if (Workers* base = workers.base(); base != nullptr && first_wrong(*base, program, target))
    return ledger_.counts.count_exempted({Exemption::in_base, symptom}, target, program);
  const std::string text =
      text_of({.target = target, .program = program}, workers.environment(target));
  if (!queue_.has_symptom(symptom))
    ledger_.progress.say(fmt::format("seen {} in {}", symptom, target.label()));
  if (!enqueue({fmt::format("{}-{:08x}", symptom, static_cast<uint32_t>(digest_of(text))),
                {.symptom = symptom,
                 .pipeline = target.pipeline->name,
                 .kind = name_of(cause.kind),
                 .program = text,
                 .source = source.name,
                 .seen_at = cpu_seconds(),
                 .is_in_kernel = true}}))
    ledger_.counts.leave_open("the queue was full, so a wrong kernel was not looked into");
}

void Triage::work_on_kernel(Workers& workers, const TriageJob& job) {
  Hit hit{.target = Target::of(job.stored.pipeline), .program = program_of(job.stored)};
  std::optional<LocalMismatch> mismatch = first_wrong(workers, hit.program, hit.target);
  if (!mismatch) {
    ledger_.set_aside(job.stored.symptom, &hit.program, "it does not show when it is run again");
    ledger_.counts.leave_open("a kernel was wrong only once; its program is in unconfirmed/");
    return finish(job.id);
  }
  hit.phase = mismatch->phase;
  hit.eager = judge(workers, hit.program, Target::eager()).eager;
  const Clock::time_point start = Clock::now();
  for (const Reduction reduction : kReductionsForKernel) {
    while (
        reduce_once(workers, hit, *mismatch, reduction, std::min(end_, start + kTimeForKernel))) {
      // With fewer calls after it the error may show at the ends, which gives a standalone repro.
      Verdict verdict = judge(workers, hit.program, hit.target);
      std::erase_if(verdict.hits, [](const Hit& x) { return x.cause.kind != Kind::value; });
      if (verdict.hits.empty()) continue;
      compare_with_base(workers, verdict, hit.program, hit.target);
      submit(workers, verdict, source_named(job.stored.source));
      return finish(job.id);
    }
  }
  Finding finding = finding_in_kernel(workers, hit.program, hit.target, *mismatch);
  finding.minimising = {hit.minimising.checks, seconds_since(start)};
  if (settle(workers, finding, {}, &job.stored).has_unconfirmed)
    ledger_.counts.leave_open("a wrong kernel has no repro that fails; it is in unconfirmed/");
  finish(job.id);
}

}  // namespace stridefuzz
