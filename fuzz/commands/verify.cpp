#include <fmt/ranges.h>

#include <iostream>
#include <regex>

#include "fuzz/bugs/bugs.h"
#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/sources/changes.h"
#include "fuzz/triage/confirm.h"
#include "generators/op_table.h"
#include "program/operators.h"
#include "program/regions.h"

namespace stridefuzz {
namespace {

constexpr const char* kTestFileName = "test_regression.py";
constexpr int kMostCalls = 4;
constexpr std::chrono::seconds kTimeForRules{45};
constexpr std::chrono::seconds kTimeForCompilers{300};

ReplayEntry only_entry(const std::filesystem::path& path) {
  std::vector<ReplayEntry> entries = read_entries({path});
  if (entries.size() != 1) {
    throw UsageError(
        fmt::format("verify takes one finding, and {} holds {}", path.string(), entries.size()));
  }
  ReplayEntry& entry = entries[0];
  // For a custom operator, replay has only the repro to go by. Here --import defines it.
  const std::filesystem::path beside = entry.repro.parent_path() / "program.sfz";
  if (!entry.program && std::filesystem::exists(beside))
    entry.program = read_entries({beside}).at(0).program;
  return entry;
}

// The finding as the base shows it.
std::optional<Hit> hit_in(Workers& base, const Program& program,
                          const std::vector<Target>& targets) {
  std::optional<Hit> any;
  for (const Target& target : targets) {
    for (Hit& hit : judge(base, program, target).hits) {
      hit.is_minimal = true;
      for (const std::string& id : Bugs::ids_of(hit, locate_by_blame(hit))) {
        if (std::ranges::count(program.expected, id, &Expectation::id) > 0) return hit;
      }
      if (!any && hit.evidence) any = hit;
    }
  }
  return any;
}

void add_overloads(std::set<std::string>& ops, const std::string& op) {
  if (is_custom({.op = op})) return;
  std::string name = short_name(op);
  if (has_trait(op, OpTrait::in_place) && name.ends_with('_')) name.pop_back();
  for (const std::string& form : {name, name + "_"})
    std::ranges::move(ops_matching(form), std::inserter(ops, ops.end()));
}

// Those of the program, those that share the guilty rule, and those whose rules the patch is in.
std::set<std::string> neighbours_of(const Program& program, const std::optional<Hit>& hit,
                                    Workers& workers) {
  std::set<std::string> ops;
  for (const Call& call : program.calls) {
    if (!is_delimiter(call)) add_overloads(ops, call.op);
  }
  if (hit && hit->rule && hit->rule->place) {
    const Place& rule = *hit->rule->place;
    ops.merge(
        dependents_of({.python = {{rule.file, rule.function}}}, workers.base()->python()).ops);
  }
  if (hit && hit->cause.shared == decltype(Cause::shared)(Mechanism::pointwise)) {
    for (const std::string& op : table_op_names()) {
      if (has_trait(op, OpTrait::pointwise)) ops.insert(op);
    }
  }
  if (const std::filesystem::path patch = workers.setup().patch; !patch.empty()) {
    const std::string file =
        patch.extension() == ".py"
            ? std::filesystem::absolute(patch).string()
            : std::regex_replace(patch.string(), std::regex(R"(\.)"), "/") + ".py";
    ops.merge(dependents_of({.python = {{file, ""}}}, workers.python()).ops);
  }
  return ops;
}

// Unless others are named: the finding's own, and those that show single rules.
std::vector<Target> targets_around(const std::vector<Target>& own, const Setup& given) {
  if (given.names_pipelines) return given.targets;
  std::vector<Target> targets;
  for (const Target& target : given.targets) {
    const bool checks_eager_too =
        target.pipeline->role.checks_eager && std::ranges::count(own, Target::eager()) > 0;
    if (!target.pipeline->words.rule_stage.empty() || checks_eager_too) targets.push_back(target);
  }
  for (const Target& target : own) {
    if (!target.is_eager() && std::ranges::count(targets, target) == 0) targets.push_back(target);
  }
  return targets;
}

// A case as it is written has no program to fuzz round.
int verify_script(const ReplayEntry& entry, Setup setup) {
  setup.targets = {Target::eager()};
  Workers workers(setup);
  const Replayed replayed = replay_entry(workers, entry, {setup});
  if (replayed.status == Replayed::Status::still_fails) {
    std::cout << fmt::format("Rejected: {} still fails\n", entry.path.string());
    return kExitFindings;
  }
  if (replayed.status == Replayed::Status::skipped) {
    std::cout << fmt::format("Inconclusive: {}\n", fmt::join(replayed.notes, "; "));
    return kExitInconclusive;
  }
  std::cout << "Inconclusive: its repro does not fail, but it has no program to fuzz round\n";
  return kExitInconclusive;
}

}  // namespace

int verify(VerifySettings settings) {
  const ReplayEntry entry = only_entry(settings.path);
  RunSettings& run = settings.run;
  run.setup.device = device_for(entry, run.setup.device);
  if (!entry.program) return verify_script(entry, run.setup);
  Program program = *entry.program;
  const std::vector<Target> own = setup_for({entry}, {run.setup}).targets;
  if (std::ranges::count(own, Target::in_engine()) > 0 && own.size() == 1)
    throw UsageError("a finding of the native pipeline does not depend on the interpreter");
  run.setup.targets = targets_around(own, run.setup);
  std::erase(run.setup.targets, Target::in_engine());

  std::string test;
  std::string id = program.expected.empty() ? "" : program.expected[0].id;
  {
    Setup setup = run.setup;
    setup.targets.push_back(Target::eager());
    Workers workers(setup);
    std::vector<Target> tried = own;
    std::erase(tried, Target::in_engine());
    const std::optional<Hit> hit = hit_in(*workers.base(), program, tried);
    if (hit) run.verified = settled_cause(*hit);
    if (std::optional<Finding> finding =
            hit ? make_finding(*hit, locate_by_blame(*hit)) : std::nullopt) {
      finding->id = id = id.empty() ? finding->id : id;
      test = regression_test_for(*workers.base(), *finding);
    }
    const std::set<std::string> ops = neighbours_of(program, hit, workers);
    run.policy.ops.assign(ops.begin(), ops.end());
  }
  for (const Call& call : program.calls) {
    if (is_custom(call)) run.named_ops.push_back(call.op);
  }
  program.expected.clear();
  run.first_program = program;
  run.policy.max_calls = run.policy.usual_max_calls =
      std::max<int>(kMostCalls, 2 * std::ssize(program.calls));
  run.max_findings = 1;
  const bool is_cheap = std::ranges::all_of(
      own, [](const Target& x) { return x.pipeline->effort.cost == Cost::cheap; });
  if (!run.time) run.time = is_cheap ? kTimeForRules : kTimeForCompilers;
  std::error_code absent;
  std::filesystem::remove(run.out / kTestFileName, absent);  // It would speak for another fix.

  const int code = stridefuzz::run(run);
  if (code == kExitFindings) {
    std::cout << "\nRejected: the finding above is the least counterexample.\n";
  } else if (code == kExitNothingNew && !run.verified) {
    std::cout << "\nInconclusive: nothing fails, but the base does not show the finding either.\n";
    return kExitInconclusive;
  } else if (code == kExitNothingNew) {
    write_file(run.out / kTestFileName, test);
    std::cout << fmt::format(
        "\nVerified: {} is gone in the calls of {} operators that were tried, and nothing fails "
        "that passes on the base.\nThis regression test is also in {}:\n\n{}",
        id, run.policy.ops.size() + run.named_ops.size(), (run.out / kTestFileName).string(), test);
  }
  return code;
}

}  // namespace stridefuzz
