#include "oracle/blame/judge.h"

#include <algorithm>

#include "oracle/compare/mismatch.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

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
           return run.invalid || run.error || run.survived || !is_repeatable(run);
         });
}

std::vector<bool> clear_halves(Runner& runner, const std::vector<Program>& programs,
                               const Target& target) {
  const auto middle = programs.begin() + std::ssize(programs) / 2;
  std::vector<bool> cleared = clear_together(runner, {programs.begin(), middle}, target);
  const std::vector<bool> rest = clear_together(runner, {middle, programs.end()}, target);
  cleared.insert(cleared.end(), rest.begin(), rest.end());
  return cleared;
}

// An error or a death does not say whose it is. Most already come with fake tensors, which cost a
// small part of compiling the halves.
std::vector<bool> clear_after_failure(Runner& runner, const std::vector<Program>& programs,
                                      const Target& target) {
  std::vector<Program> sound;
  std::vector<size_t> places;
  for (size_t i = 0; i < programs.size(); ++i) {
    if (has_failed(runner.run(programs[i], Target::layout_predictor()))) continue;
    sound.push_back(programs[i]);
    places.push_back(i);
  }
  if (sound.size() == programs.size()) return clear_halves(runner, programs, target);
  const std::vector<bool> sound_cleared = clear_together(runner, sound, target);
  std::vector<bool> cleared(programs.size(), false);
  for (size_t i = 0; i < places.size(); ++i) cleared[places[i]] = sound_cleared[i];
  return cleared;
}

}  // namespace

std::vector<bool> clear_together(Runner& runner, const std::vector<Program>& programs,
                                 const Target& target) {
  if (programs.size() < 2) return std::vector<bool>(programs.size(), false);
  const Program all = side_by_side(programs);
  if (validate(all) || outside_promise(all, target)) return clear_halves(runner, programs, target);
  const Report report = runner.run(all, target);
  if (has_failed(report)) return clear_after_failure(runner, programs, target);

  std::vector<bool> cleared(programs.size(), true);
  for (const Run& run : report.runs) {
    for (const Mismatch& mismatch : find_mismatches(run, target)) {
      cleared[owner_of(*mismatch.site, programs)] = false;
    }
    // If one of them cannot run in float64, nobody's values were judged.
    for (const auto& [site, values] : run.values) {
      if (values.references.empty()) cleared[owner_of(site, programs)] = false;
    }
  }
  return cleared;
}

}  // namespace stridefuzz
