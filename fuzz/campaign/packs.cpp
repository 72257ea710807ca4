#include "fuzz/campaign/packs.h"

#include "generators/op_table.h"
#include "generators/trials.h"
#include "oracle/compare/mismatch.h"
#include "program/digest.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// A call is next to free only while its tensors are small.
int count_of_trials(const Program& program, bool is_group, const Target& target,
                    const std::string& device) {
  if (device == kMockDevice) return 0;
  const Pipeline& pipeline = *target.pipeline;
  const int64_t small = pipeline.role.screens_loops        ? 1 << 14
                        : pipeline.is_simulated_on(device) ? 1 << 12
                                                           : 1 << 16;
  int64_t elements = 0;
  for (const Input& x : program.inputs) elements += storage_size(x, program.bindings.back());
  // The simulator takes a step for each element of a window.
  if (!pipeline.role.screens_loops && pipeline.is_simulated_on(device) && has_heavy_call(program))
    elements = std::max(elements, 3 * small);
  // In a long chain, special values spread to every result, and each doubt costs many runs.
  constexpr size_t kMostCallsForAll = 12;
  constexpr int kTrialsOfLong = 8;
  const bool is_chain = !is_group && program.calls.size() > kMostCallsForAll;
  const int most =
      is_chain ? std::min(kTrialsOfLong, pipeline.effort.trials) : pipeline.effort.trials;
  return static_cast<int>(most * small / std::max(small, elements));
}

// Dynamo gives equal sizes one symbol, so with symbolic sizes programs would share their guards.
bool may_join_group(const Program& program, const Target& target) {
  constexpr size_t kMostCallsToJoin = 4;
  return !target.dynamic && program.calls.size() <= kMostCallsToJoin && program.options.empty() &&
         !has_heavy_call(program) && !construct_for_compilers(program) &&
         !has_shared_inputs(program) && !has_mark(program, &Marks::after_break);
}

// One wrong result is enough for a hit. In a group, so is any doubt, since that program is run
// again.
std::set<Site> sites_settled_by(const Report& report, const Target& target, bool is_group) {
  std::set<Site> sites;
  for (const Run& run : report.runs) {
    const auto [mismatches, uses] = compare(run, target);
    for (const Mismatch& x : mismatches) {
      if (x.site && !is_metadata(x.kind)) sites.insert(*x.site);
    }
    for (const Exempted& x : is_group ? uses : std::vector<Exempted>()) {
      if (x.site && x.leaves_values()) sites.insert(*x.site);
    }
  }
  return sites;
}

// Whether what has differed in a group shows in its programs alone. An error may be any one's.
bool is_explained(const std::vector<std::optional<Verdict>>& agreeing,
                  std::span<const Verdict> alone) {
  if (std::ranges::none_of(agreeing, [](const auto& x) { return x.has_value(); }))
    return std::ranges::any_of(alone, [](auto& x) { return !x.hits.empty() || !x.ran_whole(); });
  for (size_t i = 0; i < alone.size(); ++i) {
    if (!agreeing[i] && alone[i].hits.empty()) return false;
  }
  return true;
}

}  // namespace

// The fixed cost of a compile is that of about one call.
std::vector<Assignment> in_groups(const Assignment& assignment) {
  constexpr size_t kCallsInGroup = 10;
  std::vector<Assignment> groups;
  // One backward makes a whole group a training graph, and inference has passes of its own.
  std::map<bool, std::pair<size_t, size_t>> open;  // Its number, and its calls.
  for (const Offer& offer : assignment.offers) {
    if (!may_join_group(offer.program, assignment.target)) {
      groups.push_back({assignment.target, {offer}});
      continue;
    }
    auto& [number, calls] = open[offer.program.has_backward()];
    if (calls == 0 || calls >= kCallsInGroup) {
      number = groups.size();
      calls = 0;
      groups.push_back({assignment.target});
    }
    groups[number].offers.push_back(offer);
    calls += offer.program.calls.size();
  }
  return groups;
}

std::vector<PackChecker::Ran> PackChecker::run(const std::vector<Program>& programs,
                                               const std::vector<bool>& are_groups) {
  const std::string device = workers_.environment(target_).device;
  const auto is_group = [&](size_t member) {
    return member < are_groups.size() && are_groups[member];
  };
  std::vector<PackMember> members;
  for (const Program& program : programs) {
    SeededChoices choices(campaign_.ledger().settings.seed, digest_of(to_text(program)));
    Dice dice(choices);
    members.push_back(
        {program,
         trials_of(program, count_of_trials(program, is_group(members.size()), target_, device),
                   target_.dynamic, dice)});
  }
  std::vector<MemberReport> reports =
      workers_.python().run_pack(members, target_, [&](size_t member, const Report& report) {
        // A later trial may show a bug that the base lacks.
        return workers_.base() != nullptr ? std::set<Site>()
                                          : sites_settled_by(report, target_, is_group(member));
      });
  std::vector<Ran> all;
  for (size_t i = 0; i < members.size(); ++i) {
    campaign_.reached().add(programs[i], reports[i].functions);
    all.push_back({std::move(members[i]), std::move(reports[i])});
  }
  return all;
}

std::vector<std::optional<Verdict>> PackChecker::cleared_in(const Ran& ran, const Group& group,
                                                            bool counts_exemptions) const {
  auto cleared = cleared_by(ran.report, group, target_, counts_exemptions);
  for (const auto& entry : ran.doubtful) {
    const auto in_trial = cleared_by(entry.second, group, target_, /*counts_exemptions=*/true);
    for (size_t i = 0; i < group.size(); ++i) {
      if (!in_trial[i]) cleared[i].reset();
      if (cleared[i])
        std::ranges::copy(in_trial[i]->exempted, std::back_inserter(cleared[i]->exempted));
    }
  }
  return cleared;
}

// A death may be the doing of a member that ran earlier, so it has to happen again.
Verdict PackChecker::verdict_on(const Program& program, const Report& report) {
  Verdict verdict =
      report.death ? judge(workers_, program, target_) : judge(workers_, program, target_, report);
  if (report.death && verdict.hits.empty()) {
    verdict.exempted.push_back(
        {Exemption::lost, "", "in a pack, and not alone: " + report.death->detail});
  }
  for (Hit& hit : verdict.hits) hit.is_from_pack = !report.death && hit.target == target_;
  return campaign_.beside_base(workers_, std::move(verdict), program, target_);
}

// The ordinary values come first, and the first trial that shows harm of its own is enough.
Verdict PackChecker::verdict_on(const Ran& ran) {
  const auto is_harm = [](const Hit& x) { return !x.in_base && !is_metadata(x.cause.kind); };
  Verdict verdict = verdict_on(ran.program, ran.report);
  for (const auto& [number, report] : ran.doubtful) {
    const auto is_told = [&](const Mismatch& x) {
      return is_metadata(x.kind) && std::ranges::any_of(verdict.hits, [&](const Hit& hit) {
               return !hit.in_base && hit.cause.kind == x.kind;
             });
    };
    const std::vector<Mismatch> mismatches = find_mismatches(report, target_);
    if ((!report.death && std::ranges::any_of(verdict.hits, is_harm)) ||
        (!mismatches.empty() && std::ranges::all_of(mismatches, is_told)))
      continue;
    const Verdict of_trial = verdict_on(ran.trials.at(number), report);
    verdict.add(of_trial);
    std::ranges::copy(of_trial.exempted, std::back_inserter(verdict.exempted));
  }
  // Of the hits with one symptom, only the first is submitted.
  std::ranges::stable_sort(verdict.hits, {}, [](const Hit& x) { return x.in_base.has_value(); });
  return verdict;
}

void PackChecker::count_trials(const Ran& ran) {
  campaign_.counts().update(
      [&](Summary& summary) { summary.pipelines[target_.label()].trials += ran.trials_run; });
  if (ran.trials_recompiling > 0) {
    campaign_.counts().count_exempted({Exemption::recompiling}, target_, ran.program, "",
                                      ran.trials_recompiling);
  }
}

std::vector<Verdict> PackChecker::check(const std::vector<Group>& groups) {
  std::vector<Program> joined;
  joined.reserve(groups.size());
  std::vector<bool> are_groups;
  for (const Group& group : groups) {
    joined.push_back(group.size() == 1 ? group[0] : side_by_side(group));
    are_groups.push_back(group.size() > 1);
  }
  const std::vector<Ran> ran = run(joined, are_groups);

  std::vector<std::vector<std::optional<Verdict>>> cleared;
  std::vector<Program> suspects;
  for (size_t i = 0; i < groups.size(); ++i) {
    cleared.push_back(groups[i].size() == 1
                          ? std::vector{std::optional(verdict_on(ran[i]))}
                          : cleared_in(ran[i], groups[i], /*counts_exemptions=*/false));
    for (size_t k = 0; k < groups[i].size(); ++k) {
      if (!cleared[i][k]) suspects.push_back(groups[i][k]);
    }
  }
  const std::vector<Ran> ran_alone = run(suspects);

  std::vector<Verdict> verdicts;
  auto alone = ran_alone.begin();
  for (size_t i = 0; i < groups.size(); ++i) {
    const Group& group = groups[i];
    for (const std::optional<Verdict>& verdict : cleared[i]) {
      const Ran& own = verdict ? ran[i] : *alone++;
      verdicts.push_back(verdict ? *verdict : verdict_on(own));
      count_trials(own);
    }
    const std::span<Verdict> own = std::span(verdicts).last(group.size());
    // What its program does not show alone needs their kernels fused, or just these values.
    if (group.size() > 1 &&
        !is_explained(cleared_in(ran[i], group, /*counts_exemptions=*/true), own)) {
      const Verdict together = verdict_on(ran[i]);
      own.back().add(together);
      std::ranges::copy(together.exempted, std::back_inserter(own.back().exempted));
    }
    for (size_t k = 0; k < group.size(); ++k) campaign_.count(own[k], group[k], target_);
  }
  return verdicts;
}

}  // namespace stridefuzz
