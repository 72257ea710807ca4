#include "fuzz/campaign/aims.h"

#include <fmt/ranges.h>

#include "fuzz/sources/scenarios.h"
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
    campaign.counts().count_exempted({Exemption::invalid, op, why}, Target::eager(), {});
    campaign.counts().leave_open(words);
  }
  for (const Program& program : custom.fatal) {
    campaign.counts().count(program);
    campaign.triage().settle(workers, campaign.judge(workers, program, Target::eager()));
  }
  return custom;
}

Aims::Aims(const RunSettings& settings, Campaign& campaign)
    : settings_(settings), campaign_(campaign) {
  if (!settings.changed.empty()) changes_ = read_changes(settings.changed);
  seeds_ = read_seeds(settings.corpus, settings.setup);
}

Stock Aims::stock(Workers& workers) {
  custom_ = meet_custom_operators(campaign_, workers, settings_, seeds_.examples);
  const std::optional<Policy> policy = policy_for(workers);
  if (!policy) return {};
  const bool reads_rules = settings_.guided && runs_inductor(workers);
  Stock stock = stock_for(settings_.setup.targets, *policy, settings_.seed, settings_.guided,
                          reads_rules ? workers.python().branches() : Branches());
  stock.varies_programs = stock.varies_programs && settings_.byte_files.empty();
  stock.parents = seeds_.parents;
  stock.examples = custom_.examples;
  const bool has_one_aim = !policy->ops.empty() || changes_ || settings_.first_program;
  const auto has = [&](const auto& test) { return std::ranges::any_of(stock.targets, test); };
  const auto takes_only_scenarios = [](const Target& x) {
    return x.pipeline->role.takes_only_scenarios;
  };
  // What reaches only some pipelines is not what a run of so many programs would expect.
  const bool may_specialise =
      stock.varies_programs && (settings_.time || !settings_.sources.empty());
  const bool has_any_op = policy->ops.empty() && !settings_.first_program;
  stock.sweeps_kernels = may_specialise && !has_one_aim &&
                         std::ranges::count(stock.targets, Target::eager_checker()) > 0;
  stock.takes_programs = has(std::not_fn(takes_only_scenarios));
  stock.takes_blocks =
      may_specialise && has_any_op && policy->support == Support() && has(takes_blocks);
  // A scenario has its own backward and its own options.
  stock.takes_scenarios = !takers_of_scenarios(stock.targets).empty() &&
                          (may_specialise || has(takes_only_scenarios)) && has_any_op &&
                          policy->backward_percent > 0 && settings_.setup.options.empty() &&
                          workers.environment(Target::eager()).device != kMockDevice;
  aim_at_patterns(workers, *policy, stock);
  return stock;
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

// The programs that earlier runs saw reach the functions which the diff changes.
void Aims::aim_at_lines(Workers& workers, Stock& stock) {
  std::vector<std::string> files;
  for (const auto& entry : changes_->lines) files.push_back(entry.first);
  std::set<std::string> functions;
  NumbersByName watched;
  const CodeCensus census = workers.python().code_census(files);
  std::erase_if(files, [&](const std::string& file) { return census.contains(file); });
  campaign_.counts().update([&](Summary& summary) { summary.changed_files_not_watched = files; });
  for (const auto& [file, by_function] : census) {
    const std::set<int64_t>& changed = changes_->lines.at(file);
    for (const auto& [function, lines] : by_function) {
      if (changed.lower_bound(*lines.begin()) == changed.upper_bound(*lines.rbegin())) continue;
      functions.insert(fmt::format("{} {}", file, function));
      std::ranges::set_intersection(lines, changed,
                                    std::inserter(watched[file], watched[file].end()));
    }
  }
  campaign_.expect_to_run(watched);
  for (Program& program : campaign_.reached().programs_for(functions)) {
    if (!construct_for_compilers(program))
      stock.reaching.push_back({.program = std::move(program), .is_example = true});
  }
  if (!stock.reaching.empty()) {
    campaign_.progress().say(fmt::format(
        "Aiming at {} earlier programs that ran the changed functions", stock.reaching.size()));
  }
}

// Keeps those of the patterns that the diff touches, or else all.
void Aims::aim_at_changes(Workers& workers, const Policy& policy, Stock& stock) {
  Dependents touched = dependents_of(*changes_, workers.python());
  std::erase_if(touched.ops, [&](const std::string& op) {
    return !allows(policy, op_named(op)) ||
           (!policy.ops.empty() && std::ranges::count(policy.ops, op) == 0);
  });
  const auto is_untouched = [&](const CompilerPattern& x) {
    return !touched.patterns.contains(x.name);
  };
  if (!std::ranges::all_of(stock.patterns, is_untouched))
    std::erase_if(stock.patterns, is_untouched);
  stock.changed = shuffled<std::string>({touched.ops.begin(), touched.ops.end()}, settings_.seed);
  std::set<std::string> names = touched.patterns;
  for (const std::string& op : touched.ops) names.insert(short_name(op));
  campaign_.progress().say(
      names.empty() ? "The diff touches no one operator or pattern, so all are fuzzed"
                    : fmt::format("Aiming at what the diff touches: {}", fmt::join(names, ", ")));
  for (const auto& [file, function] : names.empty() ? std::set<CodePlace>() : touched.unmet)
    campaign_.progress().say(
        fmt::format("No one operator or pattern depends on {} {}", file, function));
}

void Aims::aim_at_patterns(Workers& workers, const Policy& policy, Stock& stock) {
  const std::vector<std::string>& chosen = settings_.sources;
  const auto spells_patterns = [](const std::string& x) {
    return source_named(x)->is(SourceTrait::exact);
  };
  const bool aims = stock.varies_programs && settings_.named_ops.empty() &&
                    (chosen.empty() || std::ranges::any_of(chosen, spells_patterns));
  std::vector<CompilerPattern>& patterns = stock.patterns;
  if (runs_inductor(workers) && ((aims && !settings_.first_program) || settings_.reports_coverage))
    patterns = inductors_patterns(workers);
  if (!aims) patterns.clear();
  if (changes_) aim_at_changes(workers, policy, stock);
  if (changes_) aim_at_lines(workers, stock);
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
    return x.pipeline->code.is_users && x.pipeline->is_compiler();
  });
  patterns = shuffled(patterns, settings_.seed);
  if (has_backend) stock.fusions = std::exchange(patterns, {});
}

}  // namespace stridefuzz
