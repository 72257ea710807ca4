#include "fuzz/campaign/replay.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fuzz/os/errors.h"
#include "fuzz/triage/identify.h"
#include "oracle/reduce/exclude.h"
#include "oracle/repro/prerequisites.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

using Status = Replayed::Status;

constexpr int kInterpreters = 3;
// One that fails in 2 tries of 10, the least that is reported, passes so many once in a hundred.
constexpr int kPassesIfFlaky = 21;

bool expects(const Program& program, const std::string& id) {
  return std::ranges::count(program.expected, id, &Expectation::id) > 0;
}

struct Settled {
  std::string id;  // The one that the program states, or else the one that a campaign would give.
  OptionalText op;
};

// A stored program has been minimised already, so its hit is located as it is.
std::optional<std::string> stated_id(Runner& runner, const Hit& hit, const Program& stored) {
  const auto stated_for = [&](const Location& location) {
    const std::vector<std::string> ids = Bugs::ids_of(hit, location);
    const auto id = std::ranges::find_if(ids, [&](const auto& x) { return expects(stored, x); });
    return id == ids.end() ? std::nullopt : std::optional(*id);
  };
  if (stored.expected.empty()) return std::nullopt;
  if (auto id = stated_for(locate_by_blame(hit))) return id;
  // A program's id is for that program alone, so it may leave the device out, and name in full what
  // the bug's id shortens.
  Cause in_full = settled_cause(hit);
  in_full.names_overload = in_full.names_needs = true;
  in_full.on_cuda = false;
  return expects(stored, id_of(in_full)) ? id_of(in_full) : stated_for(locate(runner, hit));
}

Settled settle(Workers& workers, const Hit& hit, const Program& stored,
               const KnownFindings& known) {
  if (const auto id = stated_id(workers, hit, stored)) return {*id, settled_cause(hit).op};
  KnownFindings all = known;
  for (const Expectation& expected : stored.expected) all[expected.id] = {};
  Bugs bugs(all);
  // With nothing to tell it from, a bug that blaming has located needs no minimising.
  const std::string plain_id = id_of(locate_by_blame(hit), hit.cause.kind);
  if (is_settled_at_once(hit.cause) && !all.contains(plain_id) &&
      !hit.target.pipeline->takes_options())
    return {plain_id, hit.cause.op};
  const Identified found = identify(
      workers, bugs, hit, {.guesses = false, .haste = Haste::none, .doubts_libtorch = false});
  return {found.id, settled_cause(found.hit).op};
}

std::vector<Target> targets_for(const Program& program, const ReplaySettings& settings) {
  if (settings.setup.names_pipelines || program.expected.empty() ||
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
  std::optional<Hit> expected_hit;
  std::set<std::string> compared_in;
  // A finding may be in just the backward or the binding that was not compared.
  std::vector<Target> ran_whole_in;
  std::vector<Target> lacking;
  bool lacks_reference = false;  // A difference may be rounding or a bug.
  // By pipeline, how it ran otherwise than when the findings were made.
  std::map<std::string, std::string> departures;

  // Whether the pipeline ran as it did when the findings were made, in each mode that may be
  // theirs.
  bool has_tried(const std::string& name, const Prerequisites& stored) const {
    return compared_in.contains(name) && departures.at(name).empty() &&
           std::ranges::all_of(std::array{false, true}, [&](bool dynamic) {
             const Target target = Target::of(name, dynamic);
             const bool is_absent =
                 std::ranges::count(lacking, target) > 0 && !stored.contains(shapes_of(target));
             return !may_be_of_mode(stored, target) || is_absent ||
                    std::ranges::count(ran_whole_in, target) > 0;
           });
  }
};

void add_hits(Results& seen, Workers& runner, const Program& stored, const Target& target,
              Verdict& verdict, const KnownFindings& known) {
  Exclusions accepted;
  for (Hit& hit : verdict.hits) {
    hit.is_minimal = true;
    // A hit in an earlier pipeline explains a difference in the results of this one.
    const bool is_seen = hit.evidence || hit.direct_call || hit.target != target;
    if (!is_seen && !expects(stored, id_of(hit.cause))) {
      verdict.exempted.push_back({Exemption::unseen_by_caller, id_of(hit.cause)});
      continue;
    }
    const std::string difference =
        hit.evidence ? fmt::format(": eager {}, here {}", hit.evidence->eager, hit.evidence->traced)
                     : "";
    const auto [id, op] = settle(runner, hit, stored, known);
    if (expects(stored, id) && !seen.expected_hit) seen.expected_hit = hit;
    const std::string device = runner.environment(hit.target).device;
    const bool is_simulated = hit.target.pipeline->is_simulated_on(device) || device == kMockDevice;
    seen.by_id.try_emplace(id,
                           hit.target.label() + (is_simulated ? " (simulated)" : "") + difference);
    for (size_t i = 0; i < hit.program.calls.size() && (known.contains(id) || expects(stored, id));
         ++i) {
      if (hit.call ? hit.call == i : hit.program.calls[i].op == op) accepted.calls.insert(i);
    }
  }
  // Where nodes are hidden, so is whatever comes after the first cause. Each round has fewer calls.
  if (accepted.empty() || target.pipeline->exposes_nodes()) return;
  if (const std::optional<Program> rest =
          without(runner, verdict.hits[0].program, accepted, target)) {
    Verdict behind = judge(runner, *rest, target);
    add_hits(seen, runner, stored, target, behind, known);
  }
}

// A read past a buffer makes a result vary on some runs, and the finding may be in just that
// element.
bool excuses_a_value(const Verdict& verdict) {
  return std::ranges::any_of(verdict.exempted,
                             [](const Exempted& x) { return x.site && x.leaves_values(); });
}

std::set<std::string> notes_on(const Verdict& verdict, const Target& target) {
  std::set<std::string> notes;
  for (const Exempted& use : verdict.exempted) {
    const std::string said = use.message.substr(0, use.message.find('\n'));
    if (use.why == Exemption::refused || use.why == Exemption::outside_promise) {
      notes.insert(target.label() + " refuses: " + said);
    } else if (use.why == Exemption::lacking) {
      notes.insert(target.label() + " is skipped: " + said);
    } else if (use.leaves_values() || use.why == Exemption::unseen_by_caller) {
      notes.insert(
          fmt::format("{}: not compared, since {}", target.label(), info_of(use.why).meaning));
    }
  }
  return notes;
}

void conclude(Replayed& result, const Program& program, const Results& seen,
              const Prerequisites& prerequisites, const KnownFindings& known) {
  bool has_expected = false;
  for (const auto& [id, where] : seen.by_id) {
    const auto expected = std::ranges::find(program.expected, id, &Expectation::id);
    const bool is_expected = expected != program.expected.end();
    result.ids.insert(id);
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
    std::set<std::string> tried_in = seen.compared_in;
    std::erase_if(tried_in,
                  [&](const std::string& x) { return !seen.has_tried(x, prerequisites); });
    const bool is_tried =
        expected.pipeline.empty() ? !tried_in.empty() : tried_in.contains(expected.pipeline);
    is_all_tried = is_all_tried && is_tried;
    const auto ran = expected.pipeline.empty() ? seen.departures.begin()
                                               : seen.departures.find(expected.pipeline);
    if (is_tried) {
      result.notes.push_back(
          fmt::format("gone from {}: {}", fmt::join(tried_in, ", "), expected.id));
    } else if (ran == seen.departures.end()) {
      result.notes.push_back("not tried: " + expected.id);
    } else {
      result.is_untried = true;
      result.notes.push_back(fmt::format(
          "not tried: {}: {}", expected.id,
          ran->second.empty()
              ? ran->first + " did not compare all of it, in each mode of --shapes that it may need"
              : ran->second));
    }
  }
  if (!seen.by_id.empty()) {
    result.status = has_expected               ? Status::still_fails
                    : program.expected.empty() ? Status::regressed
                                               : Status::fails_differently;
  } else if (seen.lacks_reference) {
    result.is_untried = true;
  } else if (is_all_tried) {
    result.status = program.expected.empty() ? Status::passes : Status::fixed;
  }
}

std::string departure_of(const ReplayEntry& entry, const Target& target, Workers& workers) {
  return why_not_as_found(entry.prerequisites,
                          entry.states_prerequisites ? target.pipeline : nullptr,
                          workers.environment(target));
}

Replayed replay_program(Workers& workers, const ReplayEntry& entry,
                        const ReplaySettings& settings) {
  Program program = entry.program.value();
  program.options = overridden(program.options, settings.setup.options);
  for (const Call& call : program.calls) {
    if (workers.lacks().ops.contains(call.op)) {
      return {.status = Status::skipped, .notes = {"this PyTorch has no " + call.op}};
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
    Verdict verdict = judge(workers, program, target);
    if (verdict.status == Verdict::Status::invalid) {
      const std::optional<size_t> call = verdict.reason->call;
      return {
          .status = Status::invalid,
          .notes = {fmt::format("eager fails{}: {}", call ? " in " + program.calls[*call].op : "",
                                first_line(*verdict.reason))}};
    }
    if (verdict.is_compared()) seen.compared_in.insert(target.pipeline->name);
    seen.lacks_reference |=
        std::ranges::count(verdict.exempted, Exemption::no_reference, &Exempted::why) > 0;
    if (verdict.ran_whole() && !excuses_a_value(verdict)) seen.ran_whole_in.push_back(target);
    if (verdict.status == Verdict::Status::skipped) seen.lacking.push_back(target);
    const bool has_other_options =
        target.pipeline->takes_options() && program.options != entry.program->options;
    seen.departures[target.pipeline->name] =
        has_other_options ? "it was found without " + to_text(settings.setup.options)
                          : departure_of(entry, target, workers);
    add_hits(seen, workers, program, target, verdict, settings.known);
    std::ranges::copy(notes_on(verdict, target), std::back_inserter(result.notes));
  }
  result.compared_in = seen.compared_in;
  result.hit = seen.expected_hit;
  conclude(result, program, seen, entry.prerequisites, settings.known);
  return result;
}

Replayed replay_repro(Workers& workers, const ReplayEntry& repro, const KnownFindings& known) {
  if (repro.needs_consent && !workers.setup().trusts_merged) {
    return {
        .status = Status::skipped,
        .is_untried = true,
        .notes = {
            "it is Python that was merged, or that you did not make here; --trust-merged runs it"}};
  }
  // Which pipeline it uses is not known, so it gets the time of the slowest.
  const std::optional<bool> fails =
      workers.python().run_repro(repro.repro, Target::default_compiler(), /*generates_code=*/false);
  if (!fails) {
    return {.status = Status::skipped,
            .is_untried = true,
            .notes = {"something else goes wrong in it; run it with python to see what"}};
  }
  if (!*fails) {
    const std::string departure = departure_of(repro, Target::default_compiler(), workers);
    if (departure.empty()) return {Status::fixed};
    return {.status = Status::skipped, .is_untried = true, .notes = {"not tried: " + departure}};
  }
  return {
      .status = Status::still_fails, .is_failure = !known.contains(repro.id), .ids = {repro.id}};
}

Replayed replay_once(Workers& workers, const ReplayEntry& entry, const ReplaySettings& settings) {
  return entry.program ? replay_program(workers, entry, settings)
                       : replay_repro(workers, entry, settings.known);
}

// What lies on the stack and the heap depends on addresses that are drawn as an interpreter starts.
bool may_read_stray_memory(const ReplayEntry& entry, Workers& workers) {
  const auto blames_kernel = [](const Expectation& x) {
    const Pipeline* pipeline = pipeline_named(x.pipeline);
    return pipeline != nullptr && (pipeline->code.builds_kernels || pipeline->code.builds_library ||
                                   pipeline->role.checks_eager || Target{pipeline}.is_eager());
  };
  return (!entry.program || std::ranges::any_of(entry.program->expected, blames_kernel)) &&
         workers.python().environment().device == "cpu";
}

Replayed replay_past_luck(Workers& workers, const ReplayEntry& entry,
                          const ReplaySettings& settings) {
  Replayed result = replay_once(workers, entry, settings);
  if (result.status != Status::fixed || !settings.doubts_passes) return result;
  const bool is_flaky = std::ranges::any_of(
      entry.prerequisites, [](const auto& x) { return x.first == kFlakyPrerequisite; });
  const int interpreters = may_read_stray_memory(entry, workers) ? kInterpreters : 1;
  for (int passes = 1; passes < (is_flaky ? kPassesIfFlaky : interpreters); ++passes) {
    Workers* next = &workers;
    for (int i = 0; i < passes % interpreters; ++i) next = &next->twin();
    if (passes >= interpreters) next->forget();
    result = replay_once(*next, entry, settings);
    if (result.status == Status::fixed) continue;
    result.notes.push_back(
        fmt::format("it is flaky: it had passed {} of {} tries", passes, passes + 1));
    return result;
  }
  const std::string release = workers.environment(workers.setup().targets[0]).torch_version;
  if (!entry.prerequisites.contains({kFlakyPrerequisite, release}) || !settings.setup.patch.empty())
    return result;
  return {.status = Status::skipped,
          .is_untried = true,
          .notes = {"it is flaky, and was not reproduced in the same PyTorch"},
          .compared_in = result.compared_in};
}

}  // namespace

std::string device_for(const ReplayEntry& entry, const std::string& chosen) {
  const auto is_simulated = [&](const Expectation& x) {
    return !x.pipeline.empty() && pipeline_named(x.pipeline)->is_simulated_on(entry.device);
  };
  const bool takes_chosen = entry.device.empty() || (is_cuda(entry.device) && is_cuda(chosen)) ||
                            (chosen == "cuda" && entry.program &&
                             std::ranges::any_of(entry.program->expected, is_simulated));
  return takes_chosen ? chosen : entry.device;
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
  Replayed result = replay_past_luck(workers, entry, settings);
  const bool is_repro_fixed = result.status == Status::fixed;
  // A fix may cure one trigger of a bug and leave another.
  for (const ReplayEntry& trigger : entry.triggers) {
    if (!is_repro_fixed || result.status == Status::still_fails) break;
    Replayed other = replay_past_luck(workers, trigger, settings);
    const std::string name = trigger.path.filename();
    const bool is_untried = other.status == Status::skipped || other.status == Status::invalid;
    if (other.status == Status::fixed || (is_untried && result.status != Status::fixed)) continue;
    result = std::move(other);
    result.hit.reset();
    result.notes.push_back(is_untried ? fmt::format("its repro passes, but {} was not tried", name)
                                      : "its repro passes, but not " + name);
    if (is_untried) result.status = Status::skipped;
    result.is_untried = is_untried;
  }
  const std::string device = workers.environment(workers.setup().targets[0]).device;
  // A GPU can clear what was simulated, but the mock nothing that a GPU has shown.
  if (result.status == Status::fixed && device == kMockDevice && entry.device == "cuda") {
    result.status = Status::skipped;
    result.is_untried = true;
    result.notes.emplace_back("but only a GPU can tell that");
  }
  return result;
}

}  // namespace stridefuzz
