#include "oracle/reduce/pattern.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <boost/crc.hpp>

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

std::string wording_of(const Signature& signature) {
  if (signature == Signature()) return "";
  const std::string text =
      signature.is_out_of_memory ? "memory" : signature.error_type + ":" + signature.error_words;
  boost::crc_16_type wording;
  wording.process_bytes(text.data(), text.size());
  return fmt::format("{:04x}", wording.checksum());
}

}  // namespace

std::vector<OperandCondition> conditions_met_by(const Hit& hit) {
  std::vector<OperandCondition> conditions;
  if (hit.cause.op && !hit.operands.empty()) {
    conditions = {condition_met_by(*hit.cause.op, hit.operands)};
  } else if (hit.binding < hit.eager.size()) {
    conditions = conditions_met_in(hit.program, hit.eager[hit.binding]);
    if (hit.call) conditions = {conditions.at(*hit.call)};
  }
  for (OperandCondition& condition : conditions)
    condition.wording = wording_of(hit.cause.signature);
  return conditions;
}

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
  Ingredients found{.needs = circumstances_of(program), .options = names_of(program.options)};
  if (has_strided_operand(program)) found.needs.insert(Need::strided);
  if (program.has_backward()) found.needs.insert(Need::backward);
  if (program.bindings.size() > 1) found.needs.insert(Need::again);
  for (const Input& input : program.inputs) {
    if (const std::optional<Need> dtype = dtype_class_of(input)) found.needs.insert(*dtype);
  }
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

std::string to_text(const Pattern& pattern) {
  std::set<std::string> words = pattern.essentials.ops;
  for (const NeedInfo& x : need_table()) {
    if (pattern.essentials.needs.contains(x.need)) words.emplace(x.name);
  }
  for (const std::string& option : pattern.essentials.options) words.insert(kOptionMark + option);
  return fmt::format("{}{}/{}/{}", pattern.pipeline, pattern.dynamic ? kDynamicMark : "",
                     pattern.symptom, fmt::join(words, ","));
}

Pattern parse_pattern(const std::string& text) {
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of("/"));
  if (parts.size() != 3)
    throw std::domain_error(fmt::format("'{}' is not PIPELINE/SYMPTOM/INGREDIENTS", text));
  Pattern pattern{parts[0], parts[0].ends_with(kDynamicMark), parts[1]};
  if (pattern.dynamic) boost::erase_last(pattern.pipeline, kDynamicMark);
  auto& [ops, needs, options] = pattern.essentials;
  boost::split(ops, parts[2], boost::is_any_of(","));
  ops.erase("");
  for (const NeedInfo& x : need_table()) {
    if (ops.erase(std::string(x.name)) > 0) needs.insert(x.need);
  }
  for (const std::string& word : std::set(ops)) {
    if (word.starts_with(kOptionMark)) options.insert(ops.extract(word).value().substr(1));
  }
  return pattern;
}

}  // namespace stridefuzz
