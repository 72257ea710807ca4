#include "fuzz/triage/triage.h"

#include <fmt/format.h>

#include <boost/scope_exit.hpp>

#include "fuzz/os/machine.h"
#include "fuzz/store/finding_files.h"
#include "fuzz/triage/base.h"
#include "fuzz/triage/confirm.h"
#include "oracle/repro/prerequisites.h"
#include "program/digest.h"
#include "program/operators.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// While it is minimised, a hit is not to drift to a program on which the base fails too. A wrong
// result is also not to drift from ordinary code to a call that only torch.ops can make.
std::function<bool(const Hit&)> constraint_on(Workers& workers, const Hit& hit, Depth depth) {
  const bool is_new = workers.base() != nullptr && !hit.in_base && !base_shows(workers, hit);
  const bool is_public = depth == Depth::full && is_silent(hit.cause.kind) && hit.evidence &&
                         !is_long(hit.program) && !hit.target.pipeline->is_in_engine() &&
                         has_public_form(workers, hit);
  return [&workers, is_new, is_public](const Hit& other) {
    return (!is_new || !base_shows(workers, other)) &&
           (!is_public || has_public_form(workers, other));
  };
}

TriageJob job_for(const Hit& hit) {
  return {.stored = {.symptom = id_of(hit.cause),
                     .pipeline = hit.target.pipeline->name,
                     .dynamic = hit.target.dynamic,
                     .kind = name_of(hit.cause.kind),
                     .seen_at = cpu_seconds()},
          .hit = hit};
}

// A hit may need what its pack has added.
Hit as_it_ran(Hit hit) {
  if (!hit.is_from_pack) return hit;
  hit.program.options = overridden(options_of_pack(), hit.program.options);
  hit.program.options.try_emplace(kOptimisesKernels, true);
  return hit;
}

std::optional<Hit> shown_alone(Workers& workers, const Hit& hit) {
  for (const Program& program : {hit.program, as_it_ran(hit).program}) {
    Verdict verdict = judge(workers, program, hit.target);
    compare_with_base(workers, verdict, program, hit.target);
    for (const Hit& alone : verdict.hits) {
      if (alone.cause.kind == hit.cause.kind) return alone;
    }
  }
  return std::nullopt;
}

// Empty if the run can take the job up.
std::string why_not_now(Workers& workers, const StoredJob& job) try {
  const Pipeline* pipeline = pipeline_named(job.pipeline);
  if (pipeline == nullptr || kind_named(job.kind) == nullptr) return "a later stridefuzz saw it";
  const Target target{pipeline, job.dynamic};
  if (std::ranges::none_of(workers.setup().targets, [&](const Target& x) {
        return x.pipeline->includes(*pipeline) ||
               (target.is_eager() && !x.pipeline->is_in_engine());
      }))
    return job.pipeline + " was not chosen";
  if (job.scenario) {
    const Source* source = source_named(job.source);
    return source != nullptr && source->scenarios ? workers.python().why_lacking(target)
                                                  : "a later stridefuzz saw it";
  }
  const Program program = parse_program(job.program, kStoreFileName);
  const Environment environment = workers.environment(target);
  const std::string device = program.device.empty() ? "cpu" : program.device;
  if (device != environment.device) return "it needs " + device;
  return why_not_as_found(program.prerequisites, pipeline, environment);
} catch (const ParseError& error) {
  return error.what();
}

}  // namespace

bool Triage::is_pytorchs_own(const Hit& hit) const {
  const RunSettings& settings = ledger_.settings;
  const Pipeline& guilty = *hit.target.pipeline;
  const auto answers_for_it = [&](const Target& asked) {
    const Pipeline& pipeline = *asked.pipeline;
    return pipeline.is_extension() ? &pipeline == &guilty
                                   : pipeline.includes(guilty) || hit.target.is_eager();
  };
  const bool has_users_rule =
      hit.rule && hit.rule->place && !hit.rule->place->file.starts_with("torch/");
  const bool may_be_custom =
      hit.cause.op ? is_custom({.op = *hit.cause.op}) : has_custom_call(hit.program);
  // The owner of a case is to hear of whatever makes it go wrong.
  return !settings.has_cases && settings.setup.has_extension() && !has_users_rule &&
         !may_be_custom && std::ranges::none_of(settings.setup.targets, answers_for_it);
}

bool Triage::is_listed_apart(const Hit& hit) {
  return ledger_.counts.has_exempted({Exemption::pytorchs_own, id_of(hit.cause)}, hit.target);
}

bool Triage::is_passed_over(const Hit& hit, const Cause& cause, bool is_settled) {
  const RunSettings& settings = ledger_.settings;
  std::optional<Exempted> use;
  if (hit.in_base && !may_be_verified(settings, cause, is_settled)) {
    use = {Exemption::in_base, id_of(cause)};
  } else if (!is_settled && is_pytorchs_own(hit)) {
    use = {Exemption::pytorchs_own, id_of(hit.cause)};
    if (hit.evidence)
      use->message = fmt::format("eager {}, here {}", hit.evidence->eager, hit.evidence->traced);
  }
  if (use) ledger_.counts.count_exempted(*use, hit.target, hit.program);
  return use.has_value();
}

std::optional<std::string> Triage::noted(Workers& workers, const Hit& hit,
                                         const std::optional<Bugs::Bucket>& bucket) {
  if (!bucket) return std::nullopt;
  if (bucket->trigger && hit.evidence) {
    const Expectation shows{bucket->id, hit.target.pipeline->name, /*is_accepted=*/false};
    ledger_.folder.keep_trigger(bucket->id, bucket->trigger->id,
                                text_of(hit, workers.environment(hit.target), {shows}));
  }
  return bucket->id;
}

// The id is empty for a hit that is none of the run's business.
std::optional<std::string> Triage::told_at_once(Workers& workers, const Hit& hit) {
  const RunSettings& settings = ledger_.settings;
  // With --ops, a general operator that autograd merely uses, such as add, was not asked about.
  if (settings.keeps_to_named_ops && hit.phase == Phase::backward && hit.direct_call &&
      std::ranges::count(settings.policy.ops, hit.cause.op) == 0) {
    ledger_.counts.count_exempted({Exemption::out_of_scope, "", id_of(hit.cause)}, hit.target,
                                  hit.program);
    return "";
  }
  if (is_passed_over(hit, hit.in_base.value_or(hit.cause), /*is_settled=*/false)) return "";
  return noted(workers, hit, recognised(ledger_.bugs, hit, !settings.has_cases));
}

std::optional<std::string> Triage::work_on(Workers& workers, TriageJob& job,
                                           const std::function<bool()>& may_go_on) {
  const bool has_cases = ledger_.settings.has_cases;
  Hit& hit = job.hit.value();
  // Leaving out any step would seem to cure a hit that needs what its pack has added.
  if (hit.is_from_pack) {
    const std::optional<Hit> alone = shown_alone(workers, hit);
    if (!alone) {
      ledger_.set_aside(id_of(hit.cause), &hit.program, "it shows only beside other programs");
      if (is_silent(hit.cause.kind)) {
        ledger_.counts.leave_open(
            "a result was wrong only beside other programs; its own is in unconfirmed/");
      }
      return id_of(hit.cause);
    }
    hit = *alone;
    if (is_passed_over(hit, hit.in_base.value_or(hit.cause), /*is_settled=*/false)) return "";
  }
  if (const auto bucket = has_cases ? std::nullopt : recognised_by_step(workers, ledger_.bugs, hit))
    return noted(workers, hit, bucket);
  Identified found = identify(
      workers, ledger_.bugs, hit,
      {.guesses = !has_cases,
       .haste = !ledger_.budget.limits_triage()                            ? Haste::usual
                : queue_.is_crowded() || job.urgency() == Urgency::extreme ? Haste::crowded
                                                                           : Haste::pressed,
       .keeps_own_operators = has_cases,
       .doubts_libtorch = workers.setup().faults.empty(),
       .may_go_on = may_go_on,
       .is_passed_over = std::bind_front(&Triage::is_passed_over, this),
       .constraint = std::bind_front(constraint_on, std::ref(workers))});
  using enum Identified::Outcome;
  if (found.outcome == passed_over) return "";
  if (found.outcome == interrupted) {
    if (found.hit.target.pipeline == hit.target.pipeline) job.hit = found.hit;
    return std::nullopt;
  }
  if (found.outcome == old_bug)
    return noted(workers, found.hit, {{found.id, false, found.trigger}});
  if (std::optional<Finding> finding = make_finding(found.hit, found.location)) {
    finding->id = found.id;
    confirm(workers, *finding, &found.hit, job.stored);
  } else {
    ledger_.bugs.settle(found.id, /*is_confirmed=*/false);
    ledger_.set_aside(found.id, &found.hit.program, "it does not show in the program's results");
  }
  return found.id;
}

void Triage::count_time_on(const std::string& id, std::chrono::duration<double> time) {
  if (ledger_.bugs[id].is_known)
    ledger_.counts.update([&](Summary& summary) { summary.known_seconds += time.count(); });
}

Triaged Triage::settle(Workers& workers, const Verdict& verdict) {
  std::set<std::string> seen;
  Triaged triaged;
  for (const Hit& hit : verdict.hits) {
    if (!seen.insert(id_of(hit.cause)).second) continue;
    const Clock::time_point start = Clock::now();
    std::optional<std::string> id = told_at_once(workers, hit);
    try {
      if (!id) {
        TriageJob job = job_for(hit);
        id = work_on(workers, job, [] { return true; });
      }
    } catch (const Stopped&) {
      ledger_.set_aside(id_of(hit.cause), &hit.program,
                        "the run was stopped before it was confirmed");
      throw;
    }
    const std::chrono::duration<double> took = Clock::now() - start;
    ledger_.budget.charge(Urgency::grave, took.count());
    count_time_on(id.value(), took + verdict.time_to_blame / verdict.hits.size());
    if (ledger_.bugs[*id].state == Bug::State::reported) {
      triaged.ids.insert(*id);
    } else if (hit.evidence && !id->empty()) {
      triaged.has_unconfirmed = true;
    }
  }
  return triaged;
}

Triaged Triage::settle(Workers& workers, Finding finding, std::optional<Cause> as_seen,
                       const StoredJob* job) {
  finding.cause.on_cuda = is_cuda(workers.environment(finding.target).device);
  finding.location =
      locate_by_blame(finding.cause, finding.target, Rule{finding.stage, finding.rule});
  if (as_seen) as_seen->on_cuda = finding.cause.on_cuda;
  const Bugs::Bucket bucket = ledger_.bugs.bucket_case(
      as_seen.value_or(finding.cause), finding.evidence, finding.target, finding.location);
  finding.id = bucket.id;
  if (bucket.is_new)
    confirm(workers, finding, nullptr, job != nullptr ? *job : StoredJob{.seen_at = cpu_seconds()});
  if (ledger_.bugs[bucket.id].state == Bug::State::reported) return {{bucket.id}};
  return {.has_unconfirmed = true};
}

bool Triage::submit(Workers& workers, const Verdict& verdict, const Source* source) {
  std::set<std::string> seen;
  bool first_waits = false;
  for (const Hit& hit : verdict.hits) {
    if (!seen.insert(id_of(hit.cause)).second) continue;
    if (source != nullptr)
      ledger_.counts.update([&](Summary& summary) { ++summary.sources[source->name].hits; });
    if (const std::optional<std::string> id = told_at_once(workers, hit)) {
      count_time_on(*id, verdict.time_to_blame / verdict.hits.size());
      continue;
    }
    first_waits = first_waits || &hit == verdict.hits.data();
    TriageJob job = job_for(hit);
    StoredJob& stored = job.stored;
    stored.program = text_of(as_it_ran(hit), workers.environment(hit.target));
    stored.source = source != nullptr ? source->name : "";
    job.id = fmt::format("{}-{:08x}", stored.symptom,
                         static_cast<uint32_t>(digest_of(hit.target.label() + stored.program)));
    const bool is_first = !queue_.has_symptom(stored.symptom);
    const std::string symptom = stored.symptom;
    if (!enqueue(std::move(job))) {
      ledger_.counts.leave_open(
          fmt::format("the queue was full, so some hits of {} were not looked into", symptom));
    }
    if (is_first) ledger_.progress.say(fmt::format("seen {} in {}", symptom, hit.target.label()));
  }
  return first_waits;
}

bool Triage::enqueue(TriageJob job) {
  return queue_.add(std::move(job), std::bind_front(&CampaignFolder::store_job, &ledger_.folder));
}

void Triage::finish(const std::string& job) {
  queue_.finish(job);
  ledger_.folder.drop_job(job);
}

void Triage::inherit(Workers& workers) {
  for (auto [id, job] : ledger_.folder.inherited().jobs) {
    const std::string why = why_not_now(workers, job);
    const std::string file = pending_path(id, job.scenario.has_value());
    if (why.empty()) {
      job.origin.clear();
      enqueue({id, job});
    } else if (!std::filesystem::exists(ledger_.folder.path() / file)) {
      ledger_.progress.say(fmt::format("{} was deleted, and is dropped", file));
      ledger_.folder.drop_job(id);
    } else {
      ledger_.folder.store_job(id, job);
      if (!job.finding.empty()) continue;
      ledger_.counts.leave_open(
          "this run cannot take up a hit in pending/; delete its file to drop it: " + why);
    }
  }
}

// Runs the job's program again. Unless only its witness is left, the hits take the job's place.
void Triage::resume(Workers& workers, const TriageJob& job) {
  const Program program = program_of(job.stored);
  const Target target = Target::of(job.stored.pipeline, job.stored.dynamic);
  Verdict verdict = judge(workers, program, target);
  compare_with_base(workers, verdict, program, target);
  if (!job.stored.finding.empty()) {
    add_witness(workers, job.stored.finding, verdict.hits);
    return finish(job.id);
  }
  queue_.finish(job.id);
  submit(workers, verdict, source_named(job.stored.source));
  if (!queue_.has_job(job.id)) ledger_.folder.drop_job(job.id);
  if (!verdict.hits.empty()) return;
  const std::string& symptom = job.stored.symptom;
  ledger_.set_aside(symptom, &program,
                    verdict.ran_whole() ? "an earlier run saw it, and it does not show now"
                                        : "an earlier run saw it, and it cannot be compared now");
  if (!verdict.ran_whole()) {
    ledger_.counts.leave_open(
        fmt::format("an earlier run's hit of {} cannot be compared now", symptom));
  }
}

Triage::Served Triage::advance(Workers& workers, TriageJob job,
                               const std::function<bool()>& may_go_on) {
  const Clock::time_point start = Clock::now();
  const Hit seen = job.hit.value();
  std::optional<std::string> id =
      noted(workers, seen, recognised(ledger_.bugs, seen, /*guesses=*/true));
  if (!id) id = work_on(workers, job, may_go_on);
  if (!id) {
    job.stored.dynamic = job.hit->target.dynamic;
    job.stored.program = text_of(*job.hit, workers.environment(seen.target));
    ledger_.folder.store_job(job.id, job.stored);
    queue_.put_back(job);
    return {};
  }
  finish(job.id);
  count_time_on(*id, Clock::now() - start);
  return {seen, source_named(job.stored.source)};
}

std::optional<Triage::Served> Triage::serve(Workers& workers, Urgency least) {
  Budget& budget = ledger_.budget;
  if (Clock::now() >= end_ || !budget.allows(least)) return std::nullopt;
  // Until a run has a finding, its exit code hangs on each job.
  if (least == Urgency::lesser && (announced_ == 0 || budget.allows(Urgency::costly)))
    least = Urgency::costly;
  std::optional<TriageJob> job = queue_.take(least);
  if (!job) return std::nullopt;
  Clock::time_point charged = Clock::now();
  const auto charge = [&] {
    const Clock::time_point now = Clock::now();
    budget.charge(job->urgency(), std::chrono::duration<double>(now - charged).count());
    charged = now;
  };
  BOOST_SCOPE_EXIT_ALL(&) { charge(); };
  const auto may_go_on = [&] {
    charge();
    return Clock::now() < end_ &&
           (announced_ == 0 || budget.allows(Urgency::grave) || budget.allows(least));
  };
  try {
    if (job->hit) return {advance(workers, *job, may_go_on)};
    if (job->stored.scenario) {
      work_on_scenario(workers, *job);
    } else if (job->stored.is_in_kernel) {
      work_on_kernel(workers, *job);
    } else {
      resume(workers, *job);
    }
  } catch (const std::logic_error& error) {
    // If the job stayed in the queue, it would meet every later run.
    ledger_.survive(error, workers,
                    job->stored.scenario ? Program() : parse_program(job->stored.program),
                    "a hit of " + job->stored.symptom);
    finish(job->id);
  }
  return Served{};
}

void Triage::sweep() {
  const auto is_counted = [&](const TriageJob& job) {
    return job.hit && recognised(ledger_.bugs, *job.hit, /*guesses=*/true);
  };
  for (const TriageJob& job : queue_.remove_if(is_counted)) ledger_.folder.drop_job(job.id);
}

}  // namespace stridefuzz
