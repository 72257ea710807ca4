#include "fuzz/campaign/campaign.h"

#include <fmt/format.h>

#include <future>

#include "fuzz/campaign/base.h"
#include "fuzz/campaign/conclusion.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/gpus.h"
#include "program/digest.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{50};
constexpr std::chrono::seconds kSaveInterval{10};

// With --ops, a general operator that autograd merely uses, such as add, was not asked about.
bool is_out_of_scope(const Hit& hit, const RunSettings& settings) {
  return settings.keeps_to_named_ops && hit.phase == Phase::backward && hit.direct_call &&
         std::ranges::count(settings.policy.ops, hit.cause.op) == 0;
}

}  // namespace

Campaign::Campaign(const RunSettings& settings, std::function<void(const Record&)> on_finding)
    : settings_(settings),
      deadline_(settings.time ? start_ + *settings.time : Clock::time_point::max()),
      on_finding_(std::move(on_finding)),
      ledger_(settings, [this](const Record& record) { announce(record); }) {}

int Campaign::run(const std::function<void(Workers&)>& work) {
  const std::vector<std::string> gpus =
      settings_.jobs > 1 && settings_.setup.may_use_gpu() ? visible_gpus() : Command{};
  std::vector<std::future<void>> jobs;
  jobs.reserve(settings_.jobs);
  for (int i = 0; i < settings_.jobs; ++i) {
    Setup setup = settings_.setup;
    if (gpus.size() > 1) setup.variables["CUDA_VISIBLE_DEVICES"] = gpus[i % gpus.size()];
    jobs.push_back(std::async(std::launch::async, [&, setup] { run_job(setup, work); }));
  }
  try {
    for (const std::future<void>& job : jobs) {
      while (job.wait_for(kWatchInterval) != std::future_status::ready) watch();
    }
  } catch (...) {
    request_stop();
    throw;
  }
  progress_.clear();
  for (const Verdict& verdict : backlog_.take_all()) leave_unminimised(verdict);
  ledger_.save();
  for (std::future<void>& job : jobs) job.get();
  return conclude();
}

void Campaign::watch() {
  const Clock::time_point now = Clock::now();
  ledger_.update([&](const Summary& summary) {
    progress_.show(summary, duration_cast<std::chrono::seconds>(now - start_));
    // What is under way at the deadline gets a little longer. A run that has checked nothing yet
    // goes on, since it would say nothing.
    if (settings_.time && now > deadline_ + *settings_.time / 20 && !summary.pipelines.empty() &&
        summary.programs > 0) {
      request_stop();
    }
  });
  if (now - saved_ > kSaveInterval) {
    ledger_.save();
    saved_ = Clock::now();
  }
}

// Only a run that gets this far ends its round.
int Campaign::conclude() {
  if (const Summary so_far = ledger_.summary();
      so_far.programs == 0 && so_far.findings.empty() && was_stopped_) {
    if (!settings_.time) throw Stopped();
    throw EnvironmentError("stopped before any program was checked");
  }
  ledger_.update([&](Summary& summary) {
    summary.idle_pipelines = idle_pipelines(summary, settings_.setup);
    summary.inconclusive = why_inconclusive(summary, settings_, was_stopped_);
    if (settings_.reports_coverage) summary.code = code_.report();
  });
  ledger_.save(/*is_finished=*/true);
  if (settings_.writes_reports) ledger_.write_reports();
  const Summary summary = ledger_.summary();
  std::set<std::string> met_again;
  for (const auto& entry : summary.known) met_again.insert(entry.first);
  warn_of_wide_entries(settings_.known, met_again);
  warn_of_unknown_ids(settings_.known, ledger_.ids_met());
  print_findings(summary, settings_.out, settings_.writes_reports, ledger_.within());
  return summary.exit_code();
}

void Campaign::retest_inherited(Workers& workers) {
  // With a short time and a full folder, there is still some fuzzing.
  const Clock::time_point enough = settings_.time ? start_ + *settings_.time / 2 : deadline_;
  while (Clock::now() < enough) {
    const std::optional<Record> record = ledger_.next_to_retest();
    if (!record) return;
    const Files& files = ledger_.inherited().files.at(record->id);
    if (ledger_.retested(record->id, retest(workers, *record, files))) {
      ledger_.save();
      progress_.say("regressed " + record->id);
    }
  }
}

void Campaign::run_job(const Setup& setup, const std::function<void(Workers&)>& work) {
  try {
    Workers workers(setup);
    std::call_once(introduced_, [&] { introduce(workers); });
    retest_inherited(workers);
    work(workers);
  } catch (const Stopped&) {
    was_stopped_ = true;
  } catch (...) {
    request_stop();
    throw;
  }
}

void Campaign::introduce(Workers& workers) {
  const Environment environment = workers.environment(settings_.setup.targets[0]);
  ledger_.update([&](Summary& summary) {
    summary.environment = environment;
    summary.missing_ops = workers.lacks().ops;
    summary.lost_abilities = workers.lacks().abilities;
  });
  const bool follows_cases =
      settings_.has_cases && is_cuda(environment.device) && !is_cuda(settings_.setup.device);
  progress_.say(fmt::format("Checking PyTorch {} on {} with seed {}", environment.torch_version,
                            follows_cases ? "each case's device" : environment.device,
                            settings_.seed));
  if (environment.device == kMockDevice)
    progress_.say("The mock GPU computes nothing, so values are not compared");
  for (const std::string& ability : workers.lacks().abilities)
    progress_.say("In this PyTorch, stridefuzz cannot " + ability);
  if (settings_.reports_coverage) {
    CodeCensus census = workers.python().code_census();
    if (census.empty()) progress_.say("--coverage counts no lines here: that needs Python 3.12");
    code_.expect(std::move(census));
  }
  if (Workers* base = workers.base()) {
    progress_.say(fmt::format("Reporting only what the base, PyTorch {} in {}, does not show",
                              base->environment(Target::eager()).torch_version,
                              base->setup().python));
  }
  for (const auto& [label, why] : workers.lacks().targets) {
    progress_.say(fmt::format("Skipping {}: {}", label, why));
  }
}

Verdict Campaign::judge_beside_base(Workers& workers, const Program& program,
                                    const Target& target) {
  Verdict verdict = stridefuzz::judge(workers, program, target);
  if (const auto why = compare_with_base(workers, verdict, program, target))
    ledger_.set_aside("program-declined-here", &program, *why);
  return verdict;
}

Verdict Campaign::judge(Workers& workers, const Program& program, const Target& target) {
  Verdict verdict = judge_beside_base(workers, program, target);
  if (!target.is_eager() || !verdict.may_suit_others()) tally(program, verdict, target);
  if (verdict.is_compared() && !target.is_eager()) ledger_.reach(program, verdict.eager);
  return verdict;
}

void Campaign::tally(const Program& program, const Verdict& verdict, const Target& target,
                     const std::string& file) {
  std::set<std::pair<Exemption, std::string>> counted;
  for (const Exempted& use : verdict.exempted) {
    if (counted.emplace(use.why, use.kind).second) count_exempted(use, target, program, file);
  }
  if (target.is_eager()) return;
  ledger_.update([&](Summary& summary) {
    summary.unrepeatable += verdict.status == Verdict::Status::unrepeatable ? 1 : 0;
    PipelineTally& tally = summary.pipelines[target.label()];
    tally.refused += verdict.status == Verdict::Status::refused ? 1 : 0;
    tally.skipped += verdict.status == Verdict::Status::skipped ? 1 : 0;
    tally.outputs += verdict.outputs;
    tally.unjudged_outputs += verdict.unjudged_outputs;
    const Pipeline& pipeline = *target.pipeline;
    const bool is_rejected = counted.contains({Exemption::variant_rejected, ""});
    for (const Call& call : program.calls) {
      if (pipeline.is_asked_by_author && pipeline.checks(call) &&
          (is_rejected || verdict.is_compared()))
        summary.authors_checks[{pipeline.name, call.op}] |= !is_rejected;
    }
    if (!verdict.is_compared()) return;
    ++tally.compared;
    tally.calls += program.calls.size();
    for (const Call& call : program.calls) summary.exercised_ops.insert(call.op);
  });
}

void Campaign::count_exempted(const Exempted& use, const Target& target, const Program& program,
                              const std::string& file, uint64_t times) {
  ledger_.count_exempted(use, target, program, file, times);
}

void Campaign::count(const std::optional<Program>& program) {
  const uint64_t digest = digest_of(program ? to_text(*program) : "");
  ledger_.update([&](Summary& summary) {
    ++summary.programs;
    summary.programs_digest += digest;
  });
}

void Campaign::count_valid(const Program& program) {
  ledger_.update([&](Summary& summary) {
    ++summary.valid;
    summary.nodes += program.calls.size();
  });
}

Campaign::Triaged Campaign::triage(Workers& workers, const Verdict& verdict) {
  std::set<std::string> seen;
  Triaged triaged;
  size_t known = 0;
  std::chrono::duration<double> on_known{};
  for (const Hit& hit : verdict.hits) {
    if (is_out_of_scope(hit, settings_)) {
      count_exempted({Exemption::out_of_scope, "", id_of(hit.cause)}, hit.target, hit.program);
      continue;
    }
    const Clock::time_point start = Clock::now();
    if (!seen.insert(id_of(hit.cause)).second) continue;
    const std::string id = triage_or_set_aside(workers, hit);
    if (ledger_.is_reported(id)) {
      triaged.ids.insert(id);
    } else if (hit.evidence) {
      triaged.has_unconfirmed = true;
    }
    if (ledger_.is_known(id)) {
      on_known += Clock::now() - start;
      ++known;
    }
  }
  if (known > 0) {
    on_known +=
        verdict.time_to_blame * static_cast<double>(known) / static_cast<double>(seen.size());
    ledger_.update([&](Summary& summary) { summary.known_seconds += on_known.count(); });
  }
  return triaged;
}

void Campaign::triage_in_turn(Workers& workers, const Verdict& verdict) {
  if (!settings_.time || !Backlog::takes(verdict)) {
    triage(workers, verdict);
  } else if (const std::optional<Verdict> oldest = backlog_.add(verdict)) {
    leave_unminimised(*oldest);
  }
  while (!is_over()) {
    const Clock::time_point start = Clock::now();
    const std::optional<Verdict> next = backlog_.next((start - start_) * settings_.jobs);
    if (!next) return;
    triage(workers, *next);
    backlog_.charge(Clock::now() - start);
  }
}

void Campaign::leave_unminimised(const Verdict& verdict) {
  for (const Hit& hit : verdict.hits) {
    if (!ledger_.recognise(hit))
      ledger_.set_aside(ledger_.id_for(hit.cause), &hit.program,
                        "its turn to be minimised did not come");
  }
}

// Each round has fewer calls.
Campaign::Triaged Campaign::look_behind(Workers& workers, const Hit& hit, const Target& target) {
  if (target.pipeline->exposes_nodes() || hit.binding >= hit.eager.size() || is_over()) return {};
  Exclusions exclusions = ledger_.exclusions_in(hit.program, hit.eager[hit.binding], target, {},
                                                /*lets_some_through=*/false);
  if (hit.call) exclusions.calls.insert(*hit.call);
  const auto rest =
      exclusions.empty() ? std::nullopt : without(workers, hit.program, exclusions, target);
  if (!rest) return {};
  Verdict verdict = judge_beside_base(workers, *rest, target);
  Triaged triaged = triage(workers, verdict);
  if (!verdict.hits.empty()) triaged.add(look_behind(workers, verdict.hits[0], target));
  return triaged;
}

std::string Campaign::triage_or_set_aside(Workers& workers, const Hit& hit) {
  try {
    return stridefuzz::triage(workers, ledger_, hit, deadline_);
  } catch (const Stopped&) {
    ledger_.set_aside(ledger_.id_for(hit.cause), &hit.program,
                      "the run was stopped before it was confirmed");
    throw;
  }
}

void Campaign::announce(const Record& record) {
  progress_.say(fmt::format("found {}: {}", record.id, record.what.title));
  if (on_finding_) on_finding_(record);
  if (++announced_ == settings_.max_findings) request_stop();
}

}  // namespace stridefuzz
