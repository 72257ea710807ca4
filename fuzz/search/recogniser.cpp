#include "fuzz/search/recogniser.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/crc.hpp>

#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kDynamicMark = ".dynamic";

std::string symptom_of(const Specimen& specimen) {
  const Hit& hit = specimen.hit;
  std::string symptom = id_of(hit.cause);
  if (!hit.cause.signature.empty()) {
    boost::crc_16_type wording;
    wording.process_bytes(hit.cause.signature.data(), hit.cause.signature.size());
    symptom += fmt::format(".{:04x}", wording.checksum());
  }
  // With shared inputs, a fault that waits for a second call is another one.
  return symptom + (hit.binding > 0 && has_shared_inputs(specimen.program) ? "-again" : "");
}

}  // namespace

Pattern pattern_of(const Specimen& seen, const Specimen& minimised) {
  return {minimised.hit.target.pipeline->name, minimised.hit.target.dynamic, symptom_of(seen),
          essential_to(minimised)};
}

std::string to_text(const Pattern& pattern) {
  return fmt::format("{}{}/{}/{}", pattern.pipeline, pattern.dynamic ? kDynamicMark : "",
                     pattern.symptom, fmt::join(pattern.essentials, ","));
}

Pattern parse_pattern(const std::string& text) {
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of("/"));
  const bool dynamic = parts[0].ends_with(kDynamicMark);
  Pattern pattern{parts[0].substr(0, parts[0].find('.')), dynamic};
  if (parts.size() != 3) {
    throw std::domain_error(fmt::format("'{}' is not PIPELINE/SYMPTOM/INGREDIENTS", text));
  }
  pattern.symptom = parts[1];
  boost::split(pattern.essentials, parts[2], boost::is_any_of(","));
  pattern.essentials.erase("");
  return pattern;
}

void Recogniser::learn(const Pattern& pattern, const std::string& id) {
  if (std::ranges::count(known_, std::pair(pattern, id)) == 0) known_.emplace_back(pattern, id);
}

void Recogniser::forget(const std::string& id) {
  std::erase_if(known_, [&](const auto& entry) { return entry.second == id; });
}

std::vector<std::string> Recogniser::ids_for(const Specimen& specimen) const {
  const std::string symptom = symptom_of(specimen);
  const Ingredients ingredients =
      ingredients_of(specimen.hit.direct_call.value_or(specimen.program));
  std::vector<std::string> ids;
  for (const auto& [pattern, id] : known_) {
    if (pattern.symptom == symptom && std::ranges::includes(ingredients, pattern.essentials)) {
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

Obstacles Recogniser::obstacles_in(const Program& program, const Target& target,
                                   const std::vector<Target>& screened) const {
  const Ingredients ingredients = ingredients_of(program);
  Obstacles obstacles;
  for (const auto& entry : known_) {
    const auto& [name, dynamic, symptom, essentials] = entry.first;
    const Target shown_by{pipeline_named(name), dynamic};
    if (shown_by.pipeline == nullptr || shown_by.pipeline->exposes_nodes() ||
        !target.pipeline->includes(*shown_by.pipeline) || shown_by.dynamic > target.dynamic ||
        std::ranges::count(screened, shown_by) > 0 ||
        !std::ranges::includes(ingredients, essentials)) {
      continue;
    }
    const Ingredients& needed = essentials;
    const bool names_an_operator = std::ranges::any_of(
        program.calls, [&](const Call& call) { return needed.contains(call.op); });
    for (size_t index = 0; index < program.calls.size(); ++index) {
      const Call& call = program.calls[index];
      if (names_an_operator ? needed.contains(call.op)
                            : needed.contains("write") && writes_in_place(call)) {
        obstacles.calls.insert(index);
      }
    }
  }
  return obstacles;
}

}  // namespace stridefuzz
