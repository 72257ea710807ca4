// The part of Triage that takes a scenario's mismatch to a finding.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/case_conv.hpp>

#include "fuzz/os/machine.h"
#include "fuzz/triage/triage.h"
#include "oracle/scenarios/minimise.h"
#include "program/digest.h"

namespace stridefuzz {
namespace {

constexpr std::chrono::seconds kTimeForScenario{15};
constexpr size_t kMostNamesInId = 3;
// A pattern lists constructs where it lists a program's operators.
constexpr std::string_view kMarkOfConstruct = "python.";

std::string symptom_in_scenario(const Mismatch& mismatch) {
  const std::string wording = wording_of(mismatch.signature);
  return "scenario-" + name_of(mismatch.kind) + (wording.empty() ? "" : "." + wording);
}

bool shows_same(const ScenarioVerdict& verdict, const Mismatch& mismatch) {
  return verdict.mismatch && verdict.mismatch->kind == mismatch.kind &&
         verdict.mismatch->signature == mismatch.signature;
}

bool base_shows(Workers& workers, const Scenario& scenario, const Target& target,
                const Mismatch& mismatch) {
  Workers* base = workers.base();
  return base != nullptr && shows_same(base->python().judge(scenario, target), mismatch);
}

// The constructs of each bug that the scenario may hold, by the bug's id.
std::multimap<std::string, std::set<std::string>> suspects_in(const Scenario& scenario,
                                                              const Mismatch& mismatch,
                                                              const Pipeline& pipeline,
                                                              const Bugs& bugs) {
  const std::set<std::string> own = scenario.constructs();
  std::multimap<std::string, std::set<std::string>> suspects;
  bugs.for_each([&](const std::string& id, const Bug& bug) {
    for (const Pattern& pattern : bug.takes_hits() ? bug.patterns : std::vector<Pattern>()) {
      if (pattern.symptom != symptom_in_scenario(mismatch) ||
          (pattern.pipeline != pipeline.name &&
           std::ranges::count(pipeline.kin.earlier_backends, pattern.pipeline) == 0))
        continue;
      std::set<std::string> needed;
      for (const std::string& name : pattern.essentials.ops)
        needed.insert(name.substr(std::min(name.size(), kMarkOfConstruct.size())));
      if (std::ranges::includes(own, needed)) suspects.emplace(id, needed);
    }
  });
  return suspects;
}

const Pipeline* first_that_shows(Workers& workers, const Scenario& scenario, const Target& target,
                                 const Mismatch& mismatch) {
  for (const std::string_view name : target.pipeline->kin.earlier_backends) {
    if (shows_same(workers.python().judge(scenario, Target::of(name)), mismatch))
      return pipeline_named(name);
  }
  return target.pipeline;
}

// An error tells where it is raised. A wrong result is known by the constructs that it needs.
Location location_of(const Scenario& minimised, const Mismatch& mismatch, const Pipeline& first) {
  const bool is_dynamos = first.kin.earlier_backends.empty();
  Location location{.component = is_dynamos ? "Dynamo" : first.words.stage};
  location.scope = {is_dynamos ? boost::to_lower_copy(location.component) : first.name};
  if (mismatch.raised_at && mismatch.raised_at->file.starts_with("torch/")) {
    location.set_place(*mismatch.raised_at);
    location.subject = as_word(mismatch.raised_at->function);
    location.scope.push_back(as_word(mismatch.signature.error_type));
    return location;
  }
  const std::set<std::string> all = minimised.constructs();
  std::vector<std::string> names(all.begin(), all.end());
  names.resize(std::min(names.size(), kMostNamesInId));
  location.subject = names.empty() ? "scenario" : fmt::format("{}", fmt::join(names, "."));
  location.function = location.subject;
  return location;
}

Finding finding_in(Workers& workers, const Scenario& minimised, const Mismatch& mismatch,
                   const Target& target) {
  const Pipeline* first = first_that_shows(workers, minimised, target, mismatch);
  const Location location = location_of(minimised, mismatch, *first);
  Case subject{.source = workers.python().reply_to(
                   "reformatted", {{"source", minimised.source}, {"is_scenario", true}}),
               .is_scenario = true};
  const Json literals = workers.python().reply_to("literals", {{"source", minimised.source}});
  for (const std::string number : literals.at("numbers"))
    subject.literals.emplace_back(std::strtod(number.c_str(), nullptr));
  for (const std::string name : literals.at("names")) {
    if (const std::optional<DType> dtype = dtype_named(name)) subject.literals.emplace_back(*dtype);
  }
  const std::set<std::string> names = minimised.constructs();
  subject.needs_setting = names.contains(kFallbackConstruct);
  subject.shows_by_default =
      target.pipeline->code.builds_kernels ||
      shows_same(workers.python().judge(minimised, Target::default_compiler()), mismatch);
  Finding finding{.cause = {.kind = mismatch.kind,
                            .context = WholePipeline{first, Phase::forward, location.subject},
                            .signature = mismatch.signature},
                  .target = target,
                  .evidence = mismatch,
                  .subject = Subject(std::move(subject)),
                  .location = location,
                  .stage = location.component,
                  .first_backend = first};
  Finding as_seen = finding;
  as_seen.target = finding.subject.as_case().shows_by_default && !first->role.has_caches
                       ? Target::default_compiler()
                       : Target{first};
  finding.title = title_of(
      as_seen, names.empty() ? "Python" : fmt::format("Python with {}", fmt::join(names, ", ")));
  return finding;
}

}  // namespace

// A known bug is one without whose constructs the mismatch is gone, or is another.
bool Triage::is_news(Workers& workers, Scenario& scenario, ScenarioVerdict& verdict,
                     const Target& target) {
  while (verdict.mismatch) {
    const Mismatch seen = *verdict.mismatch;
    auto suspects = suspects_in(scenario, seen, *target.pipeline, ledger_.bugs);
    // A bug that needs no construct is in every scenario, and is to blame only if it shows so.
    std::erase_if(suspects, [&](const auto& x) {
      return x.second.empty() &&
             !shows_same(workers.python().judge(scenario.without(scenario.constructs()), target),
                         seen);
    });
    if (suspects.empty()) {
      if (!base_shows(workers, scenario, target, seen)) return true;
      ledger_.counts.count_exempted({Exemption::in_base, symptom_in_scenario(seen)}, target, {},
                                    scenario.source);
      return false;
    }
    const auto& [id, needed] = *suspects.begin();
    const size_t line = verdict.line;
    const Scenario whole = std::exchange(scenario, scenario.without(needed));
    verdict = needed.empty() ? ScenarioVerdict() : workers.python().judge(scenario, target);
    if (!shows_same(verdict, seen) ||
        first_lines(whole, line).without(needed) != first_lines(scenario, verdict.line))
      ledger_.bugs.count_hit(id, seen.kind);
  }
  return false;
}

void Triage::submit(Workers& workers, const ScenarioRecipe& recipe, const Source& source,
                    const Target& target, ScenarioVerdict verdict) {
  if (!verdict.mismatch) return;
  ledger_.counts.update([&](Summary& summary) { ++summary.sources[source.name].hits; });
  Scenario scenario = scenario_from(recipe, source, target);
  if (!is_news(workers, scenario, verdict, target)) return;
  const Mismatch& mismatch = verdict.mismatch.value();
  const std::string symptom = symptom_in_scenario(mismatch);
  const bool is_first = !queue_.has_symptom(symptom);
  enqueue({fmt::format("{}-{:08x}", symptom, static_cast<uint32_t>(digest_of(scenario.source))),
           {.symptom = symptom,
            .pipeline = target.pipeline->name,
            .kind = name_of(mismatch.kind),
            .program = scenario.source,
            .source = source.name,
            .seen_at = cpu_seconds(),
            .scenario = recipe}});
  if (is_first) ledger_.progress.say(fmt::format("seen {} in {}", symptom, target.label()));
}

void Triage::work_on_scenario(Workers& workers, const TriageJob& job) {
  const Target target = Target::of(job.stored.pipeline);
  PythonRunner& python = workers.python();
  Scenario scenario =
      scenario_from(job.stored.scenario.value(), *source_named(job.stored.source), target);
  ScenarioVerdict verdict = python.judge(scenario, target);
  if (!verdict.mismatch) {
    // The minimiser's changed scenarios may have left something behind in this worker.
    python.forget();
    verdict = python.judge(scenario, target);
  }
  if (!verdict.mismatch) {
    const std::vector<Exempted>& gaps = verdict.verdict.exempted;
    ledger_.set_scenario_aside(
        job.id, job.stored.program,
        fmt::format("it does not show when it is run again in {}{}", target.label(),
                    gaps.empty() ? "" : ": " + gaps[0].message));
    ledger_.counts.leave_open("a scenario differed only once; it is in unconfirmed/");
    return finish(job.id);
  }
  if (!is_news(workers, scenario, verdict, target)) return finish(job.id);

  Mismatch mismatch = verdict.mismatch.value();
  MinimisingCost cost;
  const Clock::time_point start = Clock::now();
  // Most bugs are Dynamo's, and there a check takes the least time.
  const Target quickest{first_that_shows(workers, scenario, target, mismatch)};
  const auto shows = [&](const Scenario& x) -> std::optional<size_t> {
    ++cost.checks;
    const ScenarioVerdict own = python.judge(x, quickest);
    if (!shows_same(own, mismatch) || base_shows(workers, x, quickest, mismatch))
      return std::nullopt;
    return own.line;
  };
  const Scenario whole = first_lines(scenario, verdict.line);
  scenario = minimise_scenario(
      whole, {[&](const Scenario& x) {
                return python.reply_to("outline", {{"source", x.source}});
              },
              shows, [&] { return Clock::now() < std::min(end_, start + kTimeForScenario); }});
  cost.seconds = seconds_since(start);
  if (verdict = python.judge(scenario, target); shows_same(verdict, mismatch)) {
    mismatch = verdict.mismatch.value();
  } else {
    scenario = whole;
  }

  Finding finding = finding_in(workers, scenario, mismatch, target);
  finding.minimising = cost;
  const Bugs::Bucket bucket =
      ledger_.bugs.bucket_case(finding.cause, finding.evidence, target, finding.location);
  finding.id = bucket.id;
  Pattern pattern{finding.first_backend->name, false, symptom_in_scenario(mismatch)};
  for (const std::string& name : scenario.constructs())
    pattern.essentials.ops.insert(std::string(kMarkOfConstruct) + name);
  ledger_.bugs.learn(bucket.id, pattern);
  if (bucket.is_new) confirm(workers, finding, nullptr, job.stored);
  finish(job.id);
}

}  // namespace stridefuzz
