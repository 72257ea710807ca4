#include "fuzz/campaign/replay.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fuzz/os/errors.h"
#include "fuzz/store/aliases.h"
#include "oracle/reduce/minimise.h"

namespace stridefuzz {
namespace {

using Status = Replayed::Status;

bool expects(const Program& program, const std::string& id) {
  return std::ranges::count(program.expected, id, &Expectation::id) > 0;
}

// The cause's id, as the program states it if it does.
std::string id_in(const Program& program, const Cause& cause) {
  return stored_id(id_of(cause), [&](const std::string& id) { return expects(program, id); });
}

// The id that a campaign would give the hit.
std::string settled_id(Runner& runner, const Hit& hit, const Program& stored) {
  // A stored finding has been minimised already.
  std::string id = id_in(stored, settled_cause(hit));
  if (is_settled_at_once(hit.cause) || expects(stored, id)) return id;
  const Hit smallest = minimise(runner, hit, [] { return true; });
  const std::optional<Hit> deeper = deeper_cause(runner, smallest);
  return deeper ? settled_id(runner, *deeper, stored) : id_in(stored, settled_cause(smallest));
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
struct Results {
  std::map<std::string, std::string> by_id;
  std::set<std::string> compared_in;
};

void add_hits(Results& seen, Runner& runner, const Program& program, const Verdict& verdict) {
  for (const Hit& hit : verdict.hits) {
    // A witness hides the layout that it relies on. Any other such hit, no caller could meet.
    if (!hit.evidence && !hit.direct_call && !expects(program, id_in(program, hit.cause))) continue;
    const std::string difference =
        hit.evidence ? fmt::format(": eager {}, here {}", hit.evidence->eager, hit.evidence->traced)
                     : "";
    seen.by_id.try_emplace(settled_id(runner, hit, program), hit.target.label() + difference);
  }
}

void conclude(Replayed& result, const Program& program, const Results& seen,
              const KnownFindings& known) {
  bool has_expected = false;
  for (const auto& [id, where] : seen.by_id) {
    const auto expected = std::ranges::find(program.expected, id, &Expectation::id);
    const bool is_expected = expected != program.expected.end();
    const bool is_accepted = is_among(id, known) || (is_expected && expected->is_accepted);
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
  Results seen;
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

Replayed replay_repro(Workers& workers, const ReplayEntry& repro, const KnownFindings& known) {
  // Which pipeline it uses is not known, so it gets the time of the slowest.
  const std::optional<bool> fails =
      workers.python().run_repro(repro.path, Target::default_compiler(), /*generates_code=*/false);
  if (!fails) {
    return {Status::skipped,
            false,
            {"something else goes wrong in it; run it with python to see what"}};
  }
  if (!*fails) return {Status::fixed};
  return {Status::still_fails, !is_among(repro.id, known)};
}

}  // namespace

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
                       : replay_repro(workers, entry, settings.known);
}

}  // namespace stridefuzz
