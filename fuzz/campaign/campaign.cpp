#include "fuzz/campaign/campaign.h"

#include <fmt/format.h>

#include <future>

#include "fuzz/campaign/conclusion.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/gpus.h"
#include "fuzz/triage/base.h"

namespace stridefuzz {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{50};
constexpr std::chrono::seconds kSaveInterval{10};
// A new job is in the database at once, and in the summary within this time.
constexpr std::chrono::seconds kNewsInterval{1};

}  // namespace

Campaign::Campaign(const RunSettings& settings)
    : settings_(settings),
      deadline_(settings.time ? start_ + *settings.time : Clock::time_point::max()),
      grace_(settings.time.value_or(std::chrono::milliseconds()) / 20),
      ledger_(settings, [this] { return seconds_since(start_) * settings_.jobs; }),
      triage_(ledger_, deadline_ + grace_ / 2),
      retests_(ledger_),
      skip_list_(
          ledger_.bugs,
          [this](const Exempted& use, const Target& target, const Program& program,
                 uint64_t calls) { counts().count_exempted(use, target, program, "", calls); },
          std::bind_front(&Triage::is_listed_apart, &triage_)) {}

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
  progress().clear();
  triage_.sweep();
  ledger_.save();
  for (std::future<void>& job : jobs) job.get();
  return conclude();
}

void Campaign::watch() {
  const Clock::time_point now = Clock::now();
  counts().update([&](const Summary& summary) {
    progress().show(summary, duration_cast<std::chrono::seconds>(now - start_));
    // A run that has checked nothing yet goes on, since it would say nothing.
    if (settings_.time && now > deadline_ + grace_ && !summary.pipelines.empty() &&
        summary.programs > 0) {
      request_stop();
    }
  });
  if (now - saved_ > (ledger_.folder.has_news() ? kNewsInterval : kSaveInterval)) {
    ledger_.save();
    saved_ = Clock::now();
  }
}

// Only a run that gets this far ends its round.
int Campaign::conclude() {
  if (const Summary so_far = counts().summary();
      so_far.programs == 0 && so_far.findings.empty() && was_stopped_) {
    if (!settings_.time) throw Stopped();
    throw EnvironmentError("stopped before any program was checked");
  }
  counts().update([&](Summary& summary) {
    summary.idle_pipelines = idle_pipelines(summary, settings_.setup);
    summary.inconclusive = why_inconclusive(summary, settings_, was_stopped_);
    if (lines_to_run_) summary.changed_lines_not_run = code_.unreached(*lines_to_run_);
    if (settings_.reports_coverage) summary.code = code_.report();
  });
  ledger_.save(/*is_finished=*/true);
  if (settings_.writes_reports) ledger_.folder.write_reports();
  const Summary summary = counts().summary();
  std::set<std::string> met_again;
  for (const auto& entry : summary.known) met_again.insert(entry.first);
  warn_of_wide_entries(settings_.known, met_again);
  std::set<std::string> met = met_again;
  for (const Record& record : summary.findings) {
    met.insert(record.id);
    for (const Trigger& trigger : record.what.triggers) met.insert(trigger.id);
  }
  warn_of_unknown_ids(settings_.known, met);
  print_findings(summary, settings_.out, settings_.writes_reports, ledger_.folder.within());
  return summary.exit_code();
}

bool Campaign::serve_triage(Workers& workers, Urgency least) {
  const std::optional<Triage::Served> served = triage_.serve(workers, least);
  // Where the guilty call was known at once, the rest of the program has been checked already.
  if (served && served->hit && !served->hit->call) {
    const Target& target = served->hit->target;
    try {
      submit(workers, judge_behind(workers, *served->hit, target), target, served->source);
    } catch (const std::logic_error& error) {
      ledger_.survive(error, workers, served->hit->program);
    }
  }
  return served.has_value();
}

void Campaign::serve(Workers& workers) {
  const auto retest = [&](Urgency urgency) {
    return !is_over() && ledger_.budget.allows(urgency) && retests_.retest_next(workers);
  };
  while (serve_triage(workers, Urgency::grave) || serve_triage(workers, Urgency::grave_but_long) ||
         retest(Urgency::retest) || serve_triage(workers, Urgency::extreme) ||
         serve_triage(workers, Urgency::lesser) || retest(Urgency::lesser)) {
  }
}

void Campaign::run_job(const Setup& setup, const std::function<void(Workers&)>& work) {
  try {
    Workers workers(setup);
    std::call_once(introduced_, [&] { introduce(workers); });
    serve(workers);
    work(workers);
    serve(workers);
  } catch (const Stopped&) {
    was_stopped_ = true;
  } catch (...) {
    request_stop();
    throw;
  }
}

void Campaign::introduce(Workers& workers) {
  const Environment environment = workers.environment(settings_.setup.targets[0]);
  counts().update([&](Summary& summary) {
    summary.environment = environment;
    summary.missing_ops = workers.lacks().ops;
    summary.lost_abilities = workers.lacks().abilities;
  });
  const bool follows_cases =
      settings_.has_cases && is_cuda(environment.device) && !is_cuda(settings_.setup.device);
  progress().say(fmt::format("Checking PyTorch {} on {} with seed {}", environment.torch_version,
                             follows_cases ? "each case's device" : environment.device,
                             settings_.seed));
  if (environment.device == kMockDevice)
    progress().say("The mock GPU computes nothing, so values are not compared");
  for (const std::string& ability : workers.lacks().abilities)
    progress().say("In this PyTorch, stridefuzz cannot " + ability);
  if (settings_.reports_coverage) {
    CodeCensus census = workers.python().code_census();
    if (census.empty()) progress().say("--coverage counts no lines here: that needs Python 3.12");
    code_.expect(std::move(census));
  }
  if (Workers* base = workers.base()) {
    progress().say(fmt::format("Reporting only what the base, PyTorch {} in {}, does not show",
                               base->environment(Target::eager()).torch_version,
                               base->setup().python));
  }
  for (const auto& [label, why] : workers.lacks().targets) {
    progress().say(fmt::format("Skipping {}: {}", label, why));
  }
  triage_.inherit(workers);
}

Verdict Campaign::beside_base(Workers& workers, Verdict verdict, const Program& program,
                              const Target& target) {
  if (const auto why = compare_with_base(workers, verdict, program, target))
    ledger_.set_aside("program-declined-here", &program, *why);
  return verdict;
}

Verdict Campaign::judge(Workers& workers, const Program& program, const Target& target) {
  Verdict verdict =
      beside_base(workers, stridefuzz::judge(workers, program, target), program, target);
  count(verdict, program, target);
  return verdict;
}

void Campaign::count(const Verdict& verdict, const Program& program, const Target& target) {
  if (!target.is_eager() || !verdict.may_suit_others()) counts().tally(program, verdict, target);
  if (verdict.is_compared() && !target.is_eager()) ledger_.folder.reach(program, verdict.eager);
}

// The rest has fewer calls than the hit's program, so checking one rest after another ends.
Verdict Campaign::judge_behind(Workers& workers, const Hit& hit, const Target& target) {
  const std::optional<Program> rest =
      is_over() ? std::nullopt : skip_list_.behind(workers, hit, target);
  return rest ? beside_base(workers, stridefuzz::judge(workers, *rest, target), *rest, target)
              : Verdict();
}

void Campaign::submit(Workers& workers, const Verdict& verdict, const Target& target,
                      const Source* source) {
  if (verdict.hits.empty()) return;
  const bool first_waits = triage_.submit(workers, verdict, source);
  if (!first_waits || verdict.hits[0].call)
    submit(workers, judge_behind(workers, verdict.hits[0], target), target, source);
}

Triaged Campaign::settle_behind(Workers& workers, const Hit& hit, const Target& target) {
  const Verdict verdict = judge_behind(workers, hit, target);
  Triaged triaged = triage_.settle(workers, verdict);
  if (!verdict.hits.empty()) triaged.add(settle_behind(workers, verdict.hits[0], target));
  return triaged;
}

}  // namespace stridefuzz
