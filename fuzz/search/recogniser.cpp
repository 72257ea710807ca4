#include "fuzz/search/recogniser.h"

namespace stridefuzz {

void Recogniser::learn(const Pattern& pattern, const std::string& id) {
  if (std::ranges::count(known_, std::pair(pattern, id)) == 0) known_.emplace_back(pattern, id);
}

void Recogniser::learn(const OperandCondition& condition, const std::string& id) {
  if (std::ranges::count(conditions_[id], condition) == 0) conditions_[id].push_back(condition);
}

std::vector<OperandCondition> Recogniser::conditions_of(const std::string& id) const {
  const auto found = conditions_.find(id);
  return found == conditions_.end() ? std::vector<OperandCondition>() : found->second;
}

std::vector<OperandCondition> Recogniser::conditions_below(const Hit& hit) const {
  std::vector<OperandCondition> below;
  for (const auto& entry : conditions_) {
    std::ranges::copy_if(entry.second, std::back_inserter(below), [&](const OperandCondition& x) {
      return x.highest_rank != OperandCondition::kAnyRank && is_outside(hit, {x});
    });
  }
  return below;
}

void Recogniser::forget(const std::string& id) {
  conditions_.erase(id);
  std::erase_if(known_, [&](const auto& entry) { return entry.second == id; });
}

std::vector<std::string> Recogniser::ids_for(const Hit& hit) const {
  const std::string symptom = symptom_of(hit);
  const Ingredients ingredients = ingredients_of(hit.direct_call.value_or(hit.program));
  std::vector<std::string> ids;
  for (const auto& [pattern, id] : known_) {
    if (pattern.symptom == symptom && ingredients.includes(pattern.essentials) &&
        !is_outside(hit, conditions_of(id))) {
      ids.push_back(id);
    }
  }
  return ids;
}

std::vector<Pattern> Recogniser::patterns_of(const std::string& id) const {
  std::vector<Pattern> patterns;
  for (const auto& entry : known_) {
    if (entry.second == id) patterns.push_back(entry.first);
  }
  return patterns;
}

std::map<std::string, std::set<size_t>> Recogniser::suspect_calls(
    const Program& program, const FactsByRole& eager, const Target& target,
    const std::vector<Target>& screened) const {
  const Ingredients ingredients = ingredients_of(program);
  const std::vector<OperandCondition> calls = conditions_met_in(program, eager);
  std::map<std::string, std::set<size_t>> suspects;
  for (const auto& entry : known_) {
    const auto& [name, dynamic, symptom, essentials] = entry.first;
    const Target shown_by{pipeline_named(name), dynamic};
    if (shown_by.pipeline == nullptr || shown_by.pipeline->exposes_nodes() ||
        !target.pipeline->includes(*shown_by.pipeline) || shown_by.dynamic > target.dynamic ||
        std::ranges::count(screened, shown_by) > 0 || !ingredients.includes(essentials)) {
      continue;
    }
    const std::vector<OperandCondition> conditions = conditions_of(entry.second);
    // Minimising may have put a plainer operator in place of the one that the condition names.
    const bool has_guilty_op = !conditions.empty() && ingredients.ops.contains(conditions[0].op);
    for (size_t index = 0; index < program.calls.size(); ++index) {
      const Call& call = program.calls[index];
      const auto is_met = [&](const OperandCondition& x) { return x.is_met_by(calls[index]); };
      const bool is_suspect = has_guilty_op ? std::ranges::any_of(conditions, is_met)
                              : !essentials.ops.empty()
                                  ? essentials.ops.contains(call.op)
                                  : essentials.needs.contains(Need::write) && writes_in_place(call);
      if (is_suspect) suspects[entry.second].insert(index);
    }
  }
  return suspects;
}

}  // namespace stridefuzz
