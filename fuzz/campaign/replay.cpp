#include "fuzz/campaign/replay.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>

#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/report/junit.h"
#include "oracle/reduce/minimise.h"

namespace stridefuzz {
namespace {

using Status = Replayed::Status;

bool expects(const Program& program, const std::string& id) {
  return std::ranges::count(program.expected, id, &Expectation::id) > 0;
}

// The id that a campaign would give the hit.
std::string settled_id(Runner& runner, const Specimen& specimen, const Program& stored) {
  // A stored finding has been minimised already.
  std::string id = id_of(settled_cause(specimen));
  if (is_settled_at_once(specimen.hit.cause) || expects(stored, id)) return id;
  const Specimen smallest = minimise(runner, specimen, [] { return true; }).specimen;
  const std::optional<Specimen> deeper = deeper_cause(runner, smallest);
  return deeper ? settled_id(runner, *deeper, stored) : id_of(settled_cause(smallest));
}

std::vector<Target> targets_for(const Program& program, const ReplaySettings& settings) {
  if (settings.has_chosen_pipelines || program.expected.empty() ||
      std::ranges::count(program.expected, "", &Expectation::pipeline) > 0) {
    return settings.setup.targets;
  }
  std::vector<Target> targets;
  for (const Expectation& expected : program.expected) {
    for (const bool dynamic : {false, true}) {
      const Target target = Target::of(expected.pipeline, dynamic);
      if (target.exists() && std::ranges::count(targets, target) == 0) targets.push_back(target);
    }
  }
  return targets;
}

// What the pipelines show of one program.
struct Sightings {
  std::map<std::string, std::string> by_id;
  std::set<std::string> compared_in;
};

void add_hits(Sightings& seen, Runner& runner, const Program& program, const Verdict& verdict) {
  for (const Hit& hit : verdict.hits) {
    // A witness hides the layout that it relies on. Any other such hit, no caller could meet.
    if (!hit.evidence && !hit.direct_call && !expects(program, id_of(hit.cause))) continue;
    const std::string difference =
        hit.evidence ? fmt::format(": eager {}, here {}", hit.evidence->eager, hit.evidence->traced)
                     : "";
    seen.by_id.try_emplace(settled_id(runner, {program, hit, verdict.eager}, program),
                           hit.target.label() + difference);
  }
}

void conclude(Replayed& result, const Program& program, const Sightings& seen,
              const KnownFindings& known) {
  bool has_expected = false;
  for (const auto& [id, where] : seen.by_id) {
    const auto expected = std::ranges::find(program.expected, id, &Expectation::id);
    const bool is_expected = expected != program.expected.end();
    const bool is_accepted = known.contains(id) || (is_expected && expected->is_accepted);
    has_expected = has_expected || is_expected || (program.expected.empty() && is_accepted);
    result.is_failure = result.is_failure || !is_accepted;
    result.notes.push_back(fmt::format("{}{} in {}",
                                       is_accepted   ? "known: "
                                       : is_expected ? ""
                                                     : "new: ",
                                       id, where));
  }
  bool is_all_tried = !seen.compared_in.empty();
  for (const Expectation& expected : program.expected) {
    if (seen.by_id.contains(expected.id)) continue;
    const bool is_tried = expected.pipeline.empty() ? !seen.compared_in.empty()
                                                    : seen.compared_in.contains(expected.pipeline);
    is_all_tried = is_all_tried && is_tried;
    result.notes.push_back(
        is_tried ? fmt::format("gone from {}: {}", fmt::join(seen.compared_in, ", "), expected.id)
                 : "not tried: " + expected.id);
  }
  if (!seen.by_id.empty()) {
    result.status = has_expected               ? Status::still_fails
                    : program.expected.empty() ? Status::regressed
                                               : Status::fails_differently;
  } else if (is_all_tried) {
    result.status = program.expected.empty() ? Status::passes : Status::fixed;
  }
}

Replayed replay_program(Workers& workers, const Program& program, const ReplaySettings& settings) {
  for (const Call& call : program.calls) {
    if (workers.lacks().ops.contains(call.op)) {
      return {Status::skipped, false, {"this PyTorch has no " + call.op}};
    }
  }
  Replayed result;
  Sightings seen;
  for (const Target& target : targets_for(program, settings)) {
    const bool has_its_answer =
        std::ranges::any_of(program.expected, [&](const Expectation& expected) {
          return expected.pipeline == target.pipeline->name && seen.by_id.contains(expected.id);
        });
    if (target.dynamic && has_its_answer && program.expected.size() == 1) continue;
    const Verdict verdict = judge(workers, program, target);
    switch (verdict.status) {
      case Verdict::Status::invalid: {
        const std::optional<size_t> call = verdict.reason->call;
        return {Status::invalid,
                false,
                {fmt::format("eager fails{}: {}", call ? " in " + program.calls[*call].op : "",
                             first_line(*verdict.reason))}};
      }
      case Verdict::Status::unrepeatable:
        result.notes.push_back(target.label() + ": eager does not give the same values twice");
        break;
      case Verdict::Status::lost: throw EnvironmentError("the worker was lost");
      case Verdict::Status::skipped:
        result.notes.push_back(target.label() + " is skipped: " + verdict.reason->message);
        break;
      case Verdict::Status::refused:
        result.notes.push_back(target.label() + " refuses: " + first_line(*verdict.reason));
        break;
      case Verdict::Status::compared: seen.compared_in.insert(target.pipeline->name);
    }
    add_hits(seen, workers, program, verdict);
  }
  conclude(result, program, seen, settings.known);
  return result;
}

Replayed replay_repro(Workers& workers, const std::filesystem::path& repro,
                      const KnownFindings& known) {
  // Which pipeline it uses is not known, so it gets the time of the slowest.
  const std::optional<bool> fails =
      workers.python().run_repro(repro, Target::default_compiler(), /*generates_code=*/false);
  if (!fails) {
    return {Status::skipped,
            false,
            {"something else goes wrong in it; run it with python to see what"}};
  }
  if (!*fails) return {Status::fixed};
  return {Status::still_fails,
          !known.contains(std::filesystem::absolute(repro).parent_path().filename())};
}

TestCase as_test(const ReplayEntry& entry, const Replayed& result) {
  using Outcome = TestCase::Outcome;
  const bool has_passed = result.status == Status::passes || result.status == Status::fixed;
  return {entry.path, std::string(name_of(result.status)),
          result.status == Status::invalid ? Outcome::error
          : result.is_failure              ? Outcome::failure
          : has_passed                     ? Outcome::passed
                                           : Outcome::skipped,
          fmt::format("{}", fmt::join(result.notes, "\n"))};
}

}  // namespace

std::string_view name_of(Replayed::Status status) {
  constexpr std::array<std::string_view, 7> kNames{
      "ok", "fixed", kStillFails, "fails differently", "regressed", "skipped", "invalid"};
  return kNames.at(static_cast<size_t>(status));
}

Setup setup_for(const std::vector<ReplayEntry>& entries, const ReplaySettings& settings) {
  Setup setup = settings.setup;
  setup.targets.clear();
  for (const ReplayEntry& entry : entries) {
    for (const Target& target :
         entry.program ? targets_for(*entry.program, settings) : std::vector{Target::eager()}) {
      if (std::ranges::count(setup.targets, target) == 0) setup.targets.push_back(target);
    }
  }
  return setup;
}

Replayed replay_entry(Workers& workers, const ReplayEntry& entry, const ReplaySettings& settings) {
  return entry.program ? replay_program(workers, *entry.program, settings)
                       : replay_repro(workers, entry.path, settings.known);
}

int replay(const ReplaySettings& settings) {
  // Every file is read first, so that a malformed one is refused at once.
  const std::vector<ReplayEntry> entries = read_entries(settings.paths);
  std::optional<Workers> workers;
  if (!entries.empty()) workers.emplace(setup_for(entries, settings));
  std::vector<TestCase> tests;
  bool has_failure = false;
  std::map<Status, int> counts;
  for (const ReplayEntry& entry : entries) {
    const Replayed result = replay_entry(*workers, entry, settings);
    tests.push_back(as_test(entry, result));
    has_failure = has_failure || result.is_failure;
    std::cout << fmt::format("{:<19}{}\n", name_of(result.status), entry.path.string());
    for (const std::string& note : result.notes) std::cout << fmt::format("{:<21}{}\n", "", note);
    std::cout.flush();
    ++counts[result.status];
  }
  if (!settings.junit.empty()) write_file(settings.junit, to_junit("stridefuzz replay", tests));
  std::vector<std::string> totals;
  totals.reserve(counts.size());
  for (const auto& [status, count] : counts) {
    totals.push_back(fmt::format("{}: {}", name_of(status), count));
  }
  if (totals.empty()) totals.emplace_back("There are no findings to replay");
  std::cout << fmt::format("{}\n", fmt::join(totals, ", "));
  return counts.contains(Status::invalid) ? kExitBadUsage
         : has_failure                    ? kExitFindings
                                          : kExitNothingNew;
}

}  // namespace stridefuzz
