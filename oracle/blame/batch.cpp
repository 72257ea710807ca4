#include "oracle/blame/judge.h"

#include <algorithm>

#include "oracle/compare/mismatch.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

using Verdicts = std::vector<std::optional<Verdict>>;

size_t owner_of(Site site, const std::vector<Program>& programs) {
  size_t owner = 0;
  for (size_t left = site.index; owner + 1 < programs.size(); ++owner) {
    const Program& program = programs[owner];
    const size_t own = site.role == Role::output ? program.outputs.size() : program.inputs.size();
    if (left < own) break;
    left -= own;
  }
  return owner;
}

bool has_failed(const Report& report) {
  return report.death || std::ranges::any_of(report.runs, [](const Run& run) {
           return run.invalid || run.error || run.survived || run.rerun_raises ||
                  run.nothing_compiled;
         });
}

Verdicts clear_halves(Runner& runner, const std::vector<Program>& programs, const Target& target) {
  const auto middle = programs.begin() + std::ssize(programs) / 2;
  Verdicts cleared = clear_together(runner, {programs.begin(), middle}, target);
  const Verdicts rest = clear_together(runner, {middle, programs.end()}, target);
  cleared.insert(cleared.end(), rest.begin(), rest.end());
  return cleared;
}

// Those that pass the test go on together. Nothing if all do.
template <typename Test>
std::optional<Verdicts> clear_only(const Test& test, Runner& runner,
                                   const std::vector<Program>& programs, const Target& target) {
  std::vector<Program> some;
  std::vector<size_t> places;
  for (size_t i = 0; i < programs.size(); ++i) {
    if (!test(programs[i])) continue;
    some.push_back(programs[i]);
    places.push_back(i);
  }
  if (some.size() == programs.size()) return std::nullopt;
  const Verdicts some_cleared = clear_together(runner, some, target);
  Verdicts cleared(programs.size());
  for (size_t i = 0; i < places.size(); ++i) cleared[places[i]] = some_cleared[i];
  return cleared;
}

// An error or a death does not say whose it is. Most already come with fake tensors or with AOT
// Autograd, which cost a small part of compiling the halves.
Verdicts clear_after_failure(Runner& runner, const std::vector<Program>& programs,
                             const Target& target) {
  const Target predictor = Target::layout_predictor();
  const Pipeline& pipeline = *target.pipeline;
  const Target quick = pipeline.is_compiler()
                           ? Target::of(predictor.pipeline->kin.witness_backend, target.dynamic)
                       : pipeline.code.exporter.empty()
                           ? predictor
                           : Target::of(pipeline.kin.earlier_backends[0], target.dynamic);
  const auto seems_sound = [&](const Program& program) {
    return !has_failed(runner.run(program, quick));
  };
  const std::optional<Verdicts> cleared = clear_only(seems_sound, runner, programs, target);
  return cleared ? *cleared : clear_halves(runner, programs, target);
}

}  // namespace

Verdicts clear_together(Runner& runner, const std::vector<Program>& programs,
                        const Target& target) {
  if (programs.size() < 2) return Verdicts(programs.size());
  const auto is_to_run = [](const Program& x) { return !has_mark(x, &Marks::rejected); };
  if (const auto cleared = clear_only(is_to_run, runner, programs, target)) return *cleared;
  const Program all = side_by_side(programs);
  const auto has_other_options = [&](const Program& x) { return x.options != all.options; };
  if (validate(all) || outside_promise(all, target) ||
      std::ranges::any_of(programs, has_other_options))
    return clear_halves(runner, programs, target);
  const Report report = runner.run(all, target);
  return has_failed(report) ? clear_after_failure(runner, programs, target)
                            : cleared_by(report, programs, target);
}

Verdicts cleared_by(const Report& report, const std::vector<Program>& programs,
                    const Target& target, bool counts_exemptions) {
  if (has_failed(report)) return Verdicts(programs.size());
  Verdicts cleared;
  for (const Program& program : programs) {
    cleared.push_back(Verdict{.outputs = program.outputs.size() * program.bindings.size()});
    count_mock_values(*cleared.back(), report, target);
  }
  for (const Run& run : report.runs) {
    const auto [mismatches, uses] = compare(run, target);
    for (const Mismatch& mismatch : mismatches) cleared[owner_of(*mismatch.site, programs)].reset();
    for (const Exempted& use : uses) {
      // An exemption for values is earned alone, so that no other program has a part in it.
      std::optional<Verdict>& owner = cleared[use.site ? owner_of(*use.site, programs) : 0];
      if (use.site && use.leaves_values() && !counts_exemptions) owner.reset();
      if (owner) owner->exempted.push_back(use);
    }
    // If one of them cannot run in float64, nobody has references.
    for (const auto& [site, values] : run.values) {
      if (values.references.empty()) cleared[owner_of(site, programs)].reset();
    }
  }
  return cleared;
}

}  // namespace stridefuzz
