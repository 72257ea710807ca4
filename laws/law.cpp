#include "laws/law.h"

namespace stridefuzz::laws {
namespace {

using enum Law::Kind;

Law format_of(const std::string& whose, Ints operands) {
  return {memory_format, "suggest_memory_format of " + whose, "takes the memory format of " + whose,
          std::move(operands)};
}

Law like_operand(const std::string& whose, int64_t operand) {
  return {like, "like " + whose, "keeps the order of " + whose, {operand}};
}

Law elementwise_with(const std::string& change, Ints first, size_t rest, Ints last) {
  return {elementwise,
          kElementwiseName + ", " + change,
          "keeps the operands' order, and asks " + change,
          std::move(first),
          rest,
          std::move(last)};
}

}  // namespace

const Law kContiguous{contiguous, "contiguous", "returns contiguous"};
const Law kColumnMajor{column_major, "column-major", "returns column-major matrices"};
const Law kElementwise{elementwise, kElementwiseName, "keeps the operands' order", {}, 0};
const Law kElementwiseFirstLast = elementwise_with("the first one last", {}, 1, {0});
const Law kLikeFirst = like_operand("the first operand", 0);
const Law kLikeSecond = like_operand("the second operand", 1);
const Law kFormatOfFirst = format_of("the first operand", {0});
const Law kFormatOfSecond = format_of("the second operand", {1});
const Law kFormatOfEither = format_of("either of the first two operands", {0, 1});
const Law kFormatOfAll{shared_format,
                       "suggest_memory_format of all operands",
                       "takes the memory format that all operands share",
                       {},
                       0};
const Law kDenseFormatOfFirst{dense_format,
                              "the dense or suggested format of the first operand",
                              "takes the format that the first operand lies in, or else suggests",
                              {0}};
const Law kStridesOfFirst{
    same_strides, "the strides of the first operand", "keeps the first operand's strides", {0}};
const Law kAsGiven{as_given, "as given", "has the strides that it is given"};

Ints Law::asked_among(size_t operands) const {
  Ints asked = first;
  for (size_t index = rest; index < operands; ++index) asked.push_back(static_cast<int64_t>(index));
  asked.insert(asked.end(), last.begin(), last.end());
  std::erase_if(asked, [&](size_t index) { return index >= operands; });
  return asked;
}

const std::vector<Law>& of_a_call() {
  static const std::vector<Law> kLaws{
      kContiguous,     kElementwise, kFormatOfFirst,        kLikeFirst,
      kFormatOfSecond, kLikeSecond,  kElementwiseFirstLast, kColumnMajor,
      kFormatOfEither, kFormatOfAll, kDenseFormatOfFirst,   kStridesOfFirst};
  return kLaws;
}

const std::vector<Law>& of_a_backward() {
  static const std::vector<Law> kLaws = [] {
    std::vector<Law> laws{kContiguous};
    for (const Ints& saved : {Ints{}, Ints{1}, Ints{2}}) {
      const size_t rest = saved.empty() ? 2 : Law::kNoMore;
      laws.push_back(elementwise_with("the incoming gradient first", {0}, rest, saved));
      laws.push_back(elementwise_with("the incoming gradient last", saved, rest, {0}));
    }
    laws.insert(laws.end(),
                {format_of("the forward's input", {2}), like_operand("the forward's input", 2),
                 format_of("the incoming gradient", {0}), like_operand("the incoming gradient", 0),
                 kColumnMajor});
    return laws;
  }();
  return kLaws;
}

}  // namespace stridefuzz::laws
