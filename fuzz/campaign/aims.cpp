#include "fuzz/campaign/aims.h"

#include <fmt/ranges.h>

#include "generators/op_table.h"
#include "program/regions.h"

namespace stridefuzz {

CustomOperators meet_custom_operators(Campaign& campaign, Workers& workers,
                                      const RunSettings& settings,
                                      std::vector<CompilerPattern> examples) {
  CustomOperators custom = learn_custom_operators(workers, settings.named_ops, std::move(examples),
                                                  settings.policy, settings.seed, settings.time);
  for (const auto& [op, why] : custom.uncalled) {
    const std::string words = fmt::format("no valid call of {} was found: {}", op, why);
    campaign.count_exempted({Exemption::invalid, op, why}, Target::eager(), {});
    campaign.ledger().update([&](Summary& summary) { summary.inconclusive.push_back(words); });
  }
  for (const Program& program : custom.fatal) {
    campaign.count(program);
    campaign.triage(workers, campaign.judge(workers, program, Target::eager()));
  }
  return custom;
}

Aims::Aims(const RunSettings& settings, Campaign& campaign, Guide& guide)
    : settings_(settings), campaign_(campaign), guide_(guide) {
  if (!settings.changed.empty()) changes_ = read_changes(settings.changed);
  seeds_ = read_seeds(settings.corpus, settings.setup);
}

void Aims::take(Workers& workers) {
  guide_.start_from(seeds_.parents);
  custom_ = meet_custom_operators(campaign_, workers, settings_, seeds_.examples);
  guide_.mutate_examples(custom_.examples);
  const std::optional<Policy> policy = policy_for(workers);
  if (!policy) return;
  if (varies_programs()) guide_.take_turns(theme_turns(settings_.setup.targets, *policy));
  const bool has_one_aim = !policy->ops.empty() || changes_ || settings_.first_program;
  if (varies_programs() && settings_.time && !has_one_aim &&
      std::ranges::count(settings_.setup.targets, Target::eager_checker()) > 0)
    guide_.hunt_wrong_values();
  aim_at_patterns(workers, *policy);
}

std::optional<Policy> Aims::policy_for(const Workers& workers) const {
  Policy policy = settings_.policy;
  policy.missing_ops = workers.lacks().ops;
  policy = custom_.added_to(policy);
  if (!custom_.ops.empty() && custom_.uncalled.size() == policy.ops.size()) return std::nullopt;
  return policy;
}

bool Aims::runs_inductor(const Workers& workers) const {
  return std::ranges::any_of(settings_.setup.targets, [&](const Target& x) {
    return x.pipeline->takes_options() && !workers.lacks().targets.contains(x.label());
  });
}

bool Aims::varies_programs() const {
  return settings_.guided && settings_.byte_files.empty() &&
         settings_.policy.min_calls < settings_.policy.max_calls;
}

std::vector<CompilerPattern> Aims::inductors_patterns(Workers& workers) {
  const RegisteredPatterns registered = workers.python().patterns();
  if (!registered.failure.empty())
    campaign_.progress().say("Not aiming at Inductor's patterns: " + registered.failure);
  for (const std::string& name : registered.names) campaign_.code().expect_pattern(name);
  return usable_patterns(registered);
}

std::vector<CompilerPattern> Aims::users_patterns(Workers& workers, bool reads_registered) {
  RegisteredPatterns registered;
  if (reads_registered) registered = workers.python().users_patterns();
  std::vector<CompilerPattern> patterns = usable_patterns(registered);
  if (!registered.names.empty())
    campaign_.progress().say(
        fmt::format("Aiming at the patterns {}", fmt::join(registered.names, ", ")));
  if (!registered.failure.empty()) registered.left_out.push_back(registered.failure);
  for (const auto& errors : {seeds_.left_out, registered.left_out}) {
    for (const std::string& error : errors) campaign_.progress().say("Not aiming at " + error);
  }
  std::ranges::copy(seeds_.patterns, std::back_inserter(patterns));
  return patterns;
}

// Returns those of the patterns that the diff touches, or else all.
std::vector<CompilerPattern> Aims::aim_at_changes(Workers& workers, const Policy& policy,
                                                  std::vector<CompilerPattern> patterns) {
  Dependents touched = dependents_of(*changes_, workers.python());
  std::erase_if(touched.ops, [&](const std::string& op) {
    return !allows(policy, op_named(op)) ||
           (!policy.ops.empty() && std::ranges::count(policy.ops, op) == 0);
  });
  const auto is_untouched = [&](const CompilerPattern& x) {
    return !touched.patterns.contains(x.name);
  };
  if (!std::ranges::all_of(patterns, is_untouched)) std::erase_if(patterns, is_untouched);
  guide_.favour({touched.ops.begin(), touched.ops.end()},
                touched.unmet.empty() && touched.patterns.empty());
  std::set<std::string> names = touched.patterns;
  for (const std::string& op : touched.ops) names.insert(short_name(op));
  campaign_.progress().say(
      names.empty() ? "The diff touches no one operator or pattern, so all are fuzzed"
                    : fmt::format("Aiming at what the diff touches: {}", fmt::join(names, ", ")));
  for (const auto& [file, function] : names.empty() ? std::set<CodePlace>() : touched.unmet)
    campaign_.progress().say(
        fmt::format("No one operator or pattern depends on {} {}", file, function));
  return patterns;
}

void Aims::aim_at_patterns(Workers& workers, const Policy& policy) {
  const bool aims = varies_programs() && settings_.named_ops.empty();
  std::vector<CompilerPattern> patterns;
  if (runs_inductor(workers) && ((aims && !settings_.first_program) || settings_.reports_coverage))
    patterns = inductors_patterns(workers);
  if (!aims) patterns.clear();
  if (changes_) patterns = aim_at_changes(workers, policy, patterns);
  if (const auto& first = settings_.first_program; first && !has_regions(*first))
    patterns.push_back({.name = "the finding", .program = *first, .is_example = true});
  const bool has_extension = aims && settings_.setup.has_extension();
  if (has_extension) std::ranges::move(usual_fusions(), std::back_inserter(patterns));
  // The user's own get at least half of the turns.
  const std::vector<CompilerPattern> own = users_patterns(workers, has_extension);
  for (const size_t others = patterns.size(); !own.empty() && patterns.size() <= 2 * others;)
    std::ranges::copy(own, std::back_inserter(patterns));
  // What a backend adds to PyTorch is mostly its fusions, while an exporter translates each
  // operator.
  const bool has_backend = std::ranges::any_of(settings_.setup.targets, [](const Target& x) {
    return x.pipeline->is_users && x.pipeline->is_compiler();
  });
  guide_.aim_at(patterns, /*favours_them=*/has_backend);
}

}  // namespace stridefuzz
