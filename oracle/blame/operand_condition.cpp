#include "oracle/blame/operand_condition.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <regex>

namespace stridefuzz {
namespace {

std::set<OperandTrait> traits_of(const TensorFacts& operand) {
  const Geometry& geometry = operand.geometry;
  if (geometry.numel() == 0) return {OperandTrait::empty};
  std::set<OperandTrait> traits;
  std::vector<std::pair<int64_t, int64_t>> dims;  // Stride and size.
  for (size_t i = 0; i < geometry.sizes.size(); ++i) {
    if (geometry.sizes[i] == 1) {
      traits.insert(OperandTrait::size1);
    } else if (geometry.strides[i] == 0) {
      traits.insert(OperandTrait::expanded);
    } else {
      dims.emplace_back(geometry.strides[i], geometry.sizes[i]);
    }
  }
  if (!std::ranges::is_sorted(dims, std::greater())) traits.insert(OperandTrait::permuted);
  std::ranges::sort(dims);
  for (int64_t dense = 1; const auto& [stride, size] : dims) {
    if (stride != std::exchange(dense, stride * size)) traits.insert(OperandTrait::gaps);
  }
  if (geometry.offset > 0) traits.insert(OperandTrait::offset);
  const std::optional<DType> dtype = dtype_named(operand.dtype);
  if (dtype != DType::float32 && dtype != DType::int64 && dtype != DType::boolean) {
    traits.insert(OperandTrait::other_dtype);
  }
  return traits;
}

std::string trait_words(const OperandCondition& condition, char separator) {
  std::string text;
  for (const OperandTrait trait : condition.traits) text += separator + name_of(trait);
  return text;
}

}  // namespace

bool OperandCondition::is_met_by(const OperandCondition& call) const {
  if (op != call.op) return false;
  return (!wording.empty() && wording == call.wording) ||
         (rank <= call.rank && call.rank <= highest_rank &&
          std::ranges::includes(call.traits, traits));
}

OperandCondition condition_met_by(const std::string& op, const Operands& operands) {
  OperandCondition condition{op};
  for (const std::optional<TensorFacts>& operand : operands) {
    if (!operand) continue;
    condition.traits.merge(traits_of(*operand));
    condition.rank = std::max(condition.rank, operand->geometry.sizes.size());
  }
  return condition;
}

std::vector<OperandCondition> conditions_met_in(const Program& program, const FactsByRole& eager) {
  std::map<std::string, std::optional<TensorFacts>> facts;
  const Operands& values = eager.at(Role::value);
  const std::vector<std::string> names = program.value_names();
  for (size_t i = 0; i < std::min(names.size(), values.size()); ++i) facts[names[i]] = values[i];
  std::vector<OperandCondition> conditions;
  for (const Call& call : program.calls) {
    Operands operands;
    for (const std::string& name : call.operands()) operands.push_back(facts[name]);
    conditions.push_back(condition_met_by(call.op, operands));
  }
  return conditions;
}

std::string words_of(const OperandCondition& condition) {
  return fmt::format("rank{}{}", condition.rank, trait_words(condition, '-'));
}

std::string to_text(const OperandCondition& condition) {
  const bool is_bounded = condition.highest_rank != OperandCondition::kAnyRank;
  return fmt::format("{},rank{}..{}{}{}", condition.op, condition.rank,
                     is_bounded ? std::to_string(condition.highest_rank) : "",
                     trait_words(condition, ','),
                     condition.wording.empty() ? "" : "/" + condition.wording);
}

OperandCondition parse_operand_condition(const std::string& text) {
  static const std::regex kForm(
      R"(([\w.]{1,200}),rank(\d\d?)\.\.(\d?\d?)((?:,\w{1,20}){0,9})(?:/(\w{1,9}))?)");
  std::smatch parts;
  if (!std::regex_match(text, parts, kForm)) {
    throw std::domain_error(
        fmt::format("'{}' is not a condition such as aten.roll.default,rank4..,permuted", text));
  }
  OperandCondition condition{.op = parts[1], .rank = std::stoul(parts[2]), .wording = parts[5]};
  if (parts[3].length() > 0) condition.highest_rank = std::stoul(parts[3]);
  std::set<std::string> words;
  boost::split(words, parts[4].str(), boost::is_any_of(","));
  words.erase("");
  for (const std::string& word : words) {
    const auto trait = Json(word).get<OperandTrait>();
    if (name_of(trait) != word)
      throw std::domain_error(fmt::format("'{}' is no trait of an operand", word));
    condition.traits.insert(trait);
  }
  return condition;
}

}  // namespace stridefuzz
