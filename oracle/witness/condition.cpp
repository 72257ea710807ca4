#include "oracle/witness/witness.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "oracle/locate/pattern.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

using Clauses = std::vector<std::string>;

// Empty for a contiguous tensor.
std::string layout_words(const Geometry& geometry) {
  constexpr std::array kWords{"", "is channels_last", "is permuted", "has gaps", "is expanded"};
  const LayoutClass layout = class_of(geometry);
  if (layout == LayoutClass::contiguous) return geometry.offset > 0 ? "has a storage offset" : "";
  if (layout == LayoutClass::channels_last && geometry.sizes.size() < 4) return "is permuted";
  if (layout == LayoutClass::mixed) return fmt::format("has strides {}", geometry.strides);
  return kWords.at(static_cast<size_t>(layout));
}

void add_operands(Clauses& clauses, const Hit& minimised) {
  const Program& program = minimised.program;
  for (const Input& input : program.inputs) {
    const std::string name = program.inputs.size() == 1 ? "the input" : input.name;
    const Geometry geometry =
        geometry_of(input.sizes, input.layout, program.bindings[minimised.binding]);
    if (const std::string words = layout_words(geometry); !words.empty()) {
      clauses.push_back(fmt::format("{} {}", name, words));
    }
    if (geometry.numel() == 0) {
      clauses.push_back(name + " is empty");
    } else if (std::ranges::count(geometry.sizes, 1) > 0) {
      clauses.push_back(name + " has a dimension of size 1");
    }
    if (input.requires_grad && !program.has_backward()) clauses.push_back(name + " requires grad");
  }
  const auto is_strided = [](const Output& y) { return y.tangent && !y.tangent->is_contiguous(); };
  if (std::ranges::any_of(program.outputs, is_strided)) {
    clauses.emplace_back("the incoming gradient is not contiguous");
  }
  if (!has_strided_operand(program)) clauses.emplace_back("with contiguous inputs");
}

bool shows_in(Runner& runner, const Hit& minimised, DType dtype) {
  Program program = minimised.program;
  for (Input& input : program.inputs) {
    if (input.dtype == DType::float32) input.dtype = dtype;
  }
  const Verdict verdict = judge(runner, program, minimised.target);
  return std::ranges::count(verdict.hits, minimised.cause, &Hit::cause) > 0;
}

void add_dtypes(Clauses& clauses, Runner& runner, const Hit& minimised) {
  std::set<std::string_view> names;
  for (const Input& input : minimised.program.inputs) {
    if (!input.below) names.insert(name_of(input.dtype));
  }
  if (names.size() > 1) names.erase(name_of(DType::boolean));  // A mask.
  if (names != std::set{name_of(DType::float32)} ||
      minimised.target.pipeline->effort.cost == Cost::expensive || is_fatal(minimised.cause.kind)) {
    if (!names.empty()) clauses.push_back(fmt::format("{}", fmt::join(names, " with ")));
    return;
  }
  constexpr std::array kOthers{DType::float64, DType::float16, DType::bfloat16};
  for (const DType dtype : kOthers) {
    if (shows_in(runner, minimised, dtype)) names.insert(name_of(dtype));
  }
  clauses.push_back(names.size() > kOthers.size() ? "any float dtype"
                                                  : fmt::format("{}", fmt::join(names, " or ")));
}

}  // namespace

std::optional<OperandCondition> operand_condition_of(Runner& runner, const Hit& minimised) {
  constexpr size_t kRanksTried = 2;
  std::optional<OperandCondition> condition = condition_needed_by(minimised);
  Program program = minimised.program;
  // Only these mean the same at any rank.
  const auto is_pointwise = [](const Call& call) { return has_trait(call.op, OpTrait::pointwise); };
  if (!condition || is_fatal(minimised.cause.kind) || has_strided_operand(program) ||
      !std::ranges::all_of(program.calls, is_pointwise)) {
    return condition;
  }
  for (size_t rank = condition->rank; rank < condition->rank + kRanksTried; ++rank) {
    for (Input& input : program.inputs) {
      if (input.sizes.size() != rank) continue;
      input.sizes.emplace_back(2);
      std::rotate(input.sizes.begin(), input.sizes.end() - 1, input.sizes.end());
    }
    const Verdict verdict = judge(runner, program, minimised.target);
    if (!verdict.is_compared() ||
        std::ranges::count(verdict.hits, minimised.cause, &Hit::cause) > 0)
      continue;
    condition->highest_rank = rank;
    break;
  }
  return condition;
}

std::string condition_of(Runner& runner, const Hit& minimised) {
  Clauses clauses;
  add_operands(clauses, minimised);
  const Needs circumstances = circumstances_of(minimised.program);
  for (const NeedInfo& x : need_table()) {
    if (circumstances.contains(x.need)) clauses.emplace_back(x.condition);
  }
  if (minimised.target.dynamic) clauses.emplace_back("with symbolic sizes");
  if (minimised.program.bindings.size() > 1) {
    clauses.emplace_back("when it runs again on other inputs");
  }
  add_dtypes(clauses, runner, minimised);
  return fmt::format("{}", fmt::join(clauses, "; "));
}

}  // namespace stridefuzz
