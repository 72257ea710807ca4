#include "fuzz/bugs/skip_list.h"

#include "oracle/reduce/reductions/reductions.h"
#include "program/regions.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

constexpr uint64_t kFirstLetThrough = 2;
constexpr uint64_t kPeriodLetThrough = 8;

std::vector<std::string> keys_of(const Program& program, const FactsByRole& eager,
                                 const Target& target) {
  const auto& values = eager.at(Role::value);
  std::vector<std::string> keys;
  for (const Call& call : program.calls) {
    std::string& key = keys.emplace_back(target.pipeline->name + " " + call.op);
    for (const std::string& operand : call.operands()) {
      const size_t index = program.index_of(operand);
      if (index < values.size() && values[index]) key += " " + values[index]->dtype;
    }
  }
  return keys;
}

bool is_declined_alone(Runner& runner, Hit whole, size_t call, const Target& target) {
  if (whole.program.calls.size() == 1) return true;
  whole.call = call;
  const Candidates alone = isolate_call(whole);
  if (alone.empty() || validate(alone[0])) return false;
  const Program program = tidied(alone[0]);
  const Verdict verdict = status_of(runner.run(program, target), target, program);
  return std::ranges::count(verdict.exempted, Exemption::refused, &Exempted::why) > 0;
}

}  // namespace

SkipList::CallsByEntry SkipList::triggering_calls(const Program& program, const FactsByRole& eager,
                                                  const Target& target,
                                                  const std::vector<Target>& screened) const {
  const Ingredients ingredients = ingredients_of(program);
  const std::vector<OperandCondition> calls = conditions_met_in(program, eager);
  CallsByEntry triggering;
  bugs_.for_each([&](const std::string& id, const Bug& bug) {
    for (const auto& [name, dynamic, symptom, essentials] : bug.patterns) {
      const Target shown_by{pipeline_named(name), dynamic};
      if (shown_by.pipeline == nullptr || shown_by.pipeline->exposes_nodes() ||
          !target.pipeline->includes(*shown_by.pipeline) || shown_by.dynamic > target.dynamic ||
          std::ranges::count(screened, shown_by) > 0 || !ingredients.includes(essentials))
        continue;
      for (size_t index = 0; index < program.calls.size(); ++index) {
        const Call& call = program.calls[index];
        const auto is_met = [&](const OperandCondition& x) { return x.is_met_by(calls[index]); };
        // Minimising may have put a plainer operator in place of the one that a condition names.
        const bool has_guilty_op = std::ranges::any_of(
            bug.conditions, [&](const auto& x) { return ingredients.ops.contains(x.op); });
        if (has_guilty_op ? std::ranges::any_of(bug.conditions, is_met)
            : !essentials.ops.empty()
                ? essentials.ops.contains(call.op)
                : essentials.needs.contains(Need::write) && writes_in_place(call))
          triggering[id].insert(index);
      }
    }
  });
  return triggering;
}

void SkipList::add_reported_below(Runner& runner, const Program& program, const Target& target,
                                  const std::vector<Target>& screened,
                                  Exclusions& exclusions) const {
  for (const std::string_view name : target.pipeline->kin.built_on) {
    const Target below = Target::of(name);
    if (below.pipeline->words.rule_stage.empty() || std::ranges::count(screened, below) > 0)
      continue;
    for (const Hit& hit : judge(runner, program, below).hits) {
      if (bugs_[id_of(hit.cause)].state == Bug::State::reported || is_listed_(hit))
        exclusions.add(hit, program);
    }
  }
}

bool SkipList::goes_through(const std::string& entry, uint64_t first_few) {
  const uint64_t times = ++times_met_[entry];
  return times <= first_few || times % kPeriodLetThrough == 0;
}

std::optional<Program> SkipList::rest_of(Runner& runner, const Program& program,
                                         const Target& target, Exclusions exclusions,
                                         const std::vector<Target>& screened, bool avoids_bugs) {
  const bool may_decline = target.pipeline->is_extension();
  const std::vector<FactsByRole> eager = avoids_bugs || may_decline
                                             ? judge(runner, program, Target::eager()).eager
                                             : std::vector<FactsByRole>();
  if (avoids_bugs && !eager.empty()) {
    add_reported_below(runner, program, target, screened, exclusions);
    const std::lock_guard lock(mutex_);
    for (auto& [id, calls] : triggering_calls(program, eager[0], target, screened)) {
      if (!goes_through(id, kFirstLetThrough)) exclusions.calls.merge(calls);
    }
  }
  if (const size_t left_out = exclusions.calls.size() + (exclusions.backward ? 1 : 0); left_out > 0)
    count_({Exemption::known_cause}, target, program, left_out);
  if (may_decline && !eager.empty()) {
    const std::vector<std::string> keys = keys_of(program, eager[0], target);
    const std::lock_guard lock(mutex_);
    for (size_t call = 0; call < keys.size(); ++call) {
      const auto found = is_declined_.find(keys[call]);
      if (found != is_declined_.end() && found->second && !goes_through(keys[call], 0) &&
          exclusions.calls.insert(call).second)
        count_({Exemption::declined, program.calls[call].op}, target, program, 1);
    }
  }
  return without(runner, program, exclusions, target);
}

std::optional<Program> SkipList::without_fatal_ops(const Program& program, const Target& target) {
  const std::lock_guard lock(mutex_);
  std::optional<Program> rest = without_operators(program, fatal_ops_);
  if (const size_t left_out = program.calls.size() - (rest ? rest->calls.size() : 0); left_out > 0)
    count_({Exemption::known_cause}, target, program, left_out);
  return rest;
}

void SkipList::add_fatal_op(const std::string& op) {
  const std::lock_guard lock(mutex_);
  fatal_ops_.insert(op);
}

std::optional<Program> SkipList::behind(Runner& runner, const Hit& hit,
                                        const Target& target) const {
  if (target.pipeline->exposes_nodes() || hit.binding >= hit.eager.size()) return std::nullopt;
  Exclusions exclusions;
  for (auto& entry : triggering_calls(hit.program, hit.eager[hit.binding], target, {}))
    exclusions.calls.merge(entry.second);
  if (hit.call) exclusions.calls.insert(*hit.call);
  return exclusions.empty() ? std::nullopt : without(runner, hit.program, exclusions, target);
}

// It tries each call alone, the likeliest first.
std::optional<size_t> SkipList::declined_call(Runner& runner, const Program& program,
                                              const std::vector<FactsByRole>& eager,
                                              const Target& target) {
  const std::vector<std::string> keys = keys_of(program, eager.at(0), target);
  std::multimap<int, size_t> likeliest_first;
  {
    const std::lock_guard lock(mutex_);
    for (size_t call = 0; call < keys.size(); ++call) {
      const auto found = is_declined_.find(keys[call]);
      if (!is_delimiter(program.calls[call]))
        likeliest_first.emplace(found == is_declined_.end() ? 1 : found->second ? 0 : 2, call);
    }
  }
  for (const auto& [rank, call] : likeliest_first) {
    const bool is_declined =
        is_declined_alone(runner, {.program = program, .eager = eager}, call, target);
    const std::lock_guard lock(mutex_);
    // A call that was taken once may have been declined for an argument.
    is_declined_.try_emplace(keys[call], true).first->second &= is_declined;
    if (is_declined) return call;
  }
  return std::nullopt;
}

std::optional<Program> SkipList::past_refusal(Runner& runner, const Program& program,
                                              const Target& target, const Verdict& verdict) {
  const auto refusal = std::ranges::find(verdict.exempted, Exemption::refused, &Exempted::why);
  if (refusal == verdict.exempted.end()) {
    if (verdict.is_compared()) note_accepted(runner, program, target);
    return std::nullopt;
  }
  if (!target.pipeline->is_extension() || verdict.eager.empty()) return std::nullopt;
  const std::optional<size_t> call = declined_call(runner, program, verdict.eager, target);
  if (!call) return std::nullopt;
  count_({Exemption::declined, program.calls[*call].op, refusal->message}, target, program, 1);
  return without(runner, program, {{*call}}, target);
}

void SkipList::note_accepted(Runner& runner, const Program& program, const Target& target) {
  if (!target.pipeline->is_extension()) return;
  const Verdict eager = judge(runner, program, Target::eager());
  if (eager.eager.empty()) return;
  const std::lock_guard lock(mutex_);
  for (const std::string& key : keys_of(program, eager.eager[0], target)) is_declined_[key] = false;
}

}  // namespace stridefuzz
