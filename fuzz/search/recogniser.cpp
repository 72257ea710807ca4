#include "fuzz/search/recogniser.h"

namespace stridefuzz {

void Recogniser::learn(const Pattern& pattern, const std::string& id) {
  if (std::ranges::count(known_, std::pair(pattern, id)) == 0) known_.emplace_back(pattern, id);
}

void Recogniser::forget(const std::string& id) {
  std::erase_if(known_, [&](const auto& entry) { return entry.second == id; });
}

std::vector<std::string> Recogniser::ids_for(const Hit& hit) const {
  const std::string symptom = symptom_of(hit);
  const Ingredients ingredients = ingredients_of(hit.direct_call.value_or(hit.program));
  std::vector<std::string> ids;
  for (const auto& [pattern, id] : known_) {
    if (pattern.symptom == symptom && ingredients.includes(pattern.essentials)) {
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

Exclusions Recogniser::exclusions_in(const Program& program, const Target& target,
                                     const std::vector<Target>& screened) const {
  const Ingredients ingredients = ingredients_of(program);
  Exclusions exclusions;
  for (const auto& entry : known_) {
    const auto& [name, dynamic, symptom, essentials] = entry.first;
    const Target shown_by{pipeline_named(name), dynamic};
    if (shown_by.pipeline == nullptr || shown_by.pipeline->exposes_nodes() ||
        !target.pipeline->includes(*shown_by.pipeline) || shown_by.dynamic > target.dynamic ||
        std::ranges::count(screened, shown_by) > 0 || !ingredients.includes(essentials)) {
      continue;
    }
    for (size_t index = 0; index < program.calls.size(); ++index) {
      const Call& call = program.calls[index];
      if (!essentials.ops.empty()
              ? essentials.ops.contains(call.op)
              : essentials.needs.contains(Need::write) && writes_in_place(call)) {
        exclusions.calls.insert(index);
      }
    }
  }
  return exclusions;
}

}  // namespace stridefuzz
