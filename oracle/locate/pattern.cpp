#include "oracle/locate/pattern.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "oracle/locate/locate.h"
#include "oracle/reduce/minimise.h"
#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kDynamicMark = ".dynamic";
constexpr char kOptionMark = '+';

std::set<std::string> names_of(const CompilerOptions& options) {
  std::set<std::string> names;
  for (const auto& option : of_pytorch(options)) names.insert(option.first);
  return names;
}

Ingredients essential_to(const Hit& minimised) {
  const Program& program = minimised.program;
  Ingredients found{.needs = needs_of(minimised),
                    .options = names_of(options_needed_by(minimised))};
  if (minimised.cause.op) return found;
  if (minimised.phase == Phase::backward) found.needs.insert(Need::backward);
  const bool is_all_plain =
      circumstances_of(program).empty() && std::ranges::all_of(program.calls, is_plain);
  for (const Call& call : program.calls) {
    if (!is_plain(call) || is_all_plain) found.ops.insert(call.op);
    if (writes_in_place(call)) found.needs.insert(Need::write);
  }
  return found;
}

}  // namespace

std::optional<OperandCondition> condition_needed_by(const Hit& minimised) {
  const Cause cause = settled_cause(minimised);
  // With operands that are not yet the plainest, it would be too narrow.
  if (!cause.op || cause.shared || !minimised.is_minimal) return std::nullopt;
  const std::vector<OperandCondition> conditions = conditions_met_by(minimised);
  const auto guilty = std::ranges::find(conditions, *cause.op, &OperandCondition::op);
  return guilty == conditions.end() ? std::nullopt : std::optional(*guilty);
}

bool is_outside(const Hit& hit, const std::vector<OperandCondition>& conditions) {
  bool has_operator = false;
  for (const OperandCondition& call : conditions_met_by(hit)) {
    for (const OperandCondition& condition : conditions) {
      if (condition.is_met_by(call)) return false;
      has_operator = has_operator || condition.op == call.op;
    }
  }
  return has_operator;
}

Ingredients ingredients_of(const Program& program) {
  Ingredients found{.needs = needs_met_by(program), .options = names_of(program.options)};
  if (program.has_backward()) found.needs.insert(Need::backward);
  if (program.bindings.size() > 1) found.needs.insert(Need::again);
  for (const Call& call : program.calls) {
    found.ops.insert(call.op);
    if (writes_in_place(call)) found.needs.insert(Need::write);
  }
  return found;
}

std::string symptom_of(const Hit& hit) {
  std::string symptom = id_of(hit.cause);
  if (hit.cause.signature != Signature()) symptom += "." + wording_of(hit.cause.signature);
  // With shared inputs, a bug that waits for a second call is another one.
  return symptom + (hit.binding > 0 && has_shared_inputs(hit.program) ? "-again" : "");
}

Pattern pattern_of(const Hit& seen, const Hit& minimised) {
  return {minimised.target.pipeline->name, minimised.target.dynamic, symptom_of(seen),
          essential_to(minimised)};
}

std::string to_text(const Ingredients& ingredients) {
  std::set<std::string> words = ingredients.ops;
  for (const Need need : ingredients.needs) words.insert(name_of(need));
  for (const std::string& option : ingredients.options) words.insert(kOptionMark + option);
  return fmt::format("{}", fmt::join(words, ","));
}

Ingredients parse_ingredients(const std::string& text) {
  Ingredients found;
  auto& [ops, needs, options] = found;
  boost::split(ops, text, boost::is_any_of(","));
  ops.erase("");
  for (const NeedInfo& x : need_table()) {
    if (ops.erase(std::string(x.name)) > 0) needs.insert(x.need);
  }
  for (const std::string& word : std::set(ops)) {
    if (word.starts_with(kOptionMark)) options.insert(ops.extract(word).value().substr(1));
  }
  return found;
}

std::string to_text(const Pattern& pattern) {
  return fmt::format("{}{}/{}/{}", pattern.pipeline, pattern.dynamic ? kDynamicMark : "",
                     pattern.symptom, to_text(pattern.essentials));
}

Pattern parse_pattern(const std::string& text) {
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of("/"));
  if (parts.size() != 3)
    throw std::domain_error(fmt::format("'{}' is not PIPELINE/SYMPTOM/INGREDIENTS", text));
  Pattern pattern{parts[0], parts[0].ends_with(kDynamicMark), parts[1],
                  parse_ingredients(parts[2])};
  if (pattern.dynamic) boost::erase_last(pattern.pipeline, kDynamicMark);
  return pattern;
}

}  // namespace stridefuzz
