#include "generators/examples.h"

#include <algorithm>

namespace stridefuzz {
namespace {

// Given values are rows, such as boxes, so only their number may change.
bool is_fixed(const Size& size, const Program& example) {
  return std::ranges::any_of(example.inputs, [&](const Input& x) {
    const bool has_strides = std::holds_alternative<ExplicitStrides>(x.layout);
    const ptrdiff_t first = has_strides ? 0 : 1;
    return (has_strides || x.distinct || !x.values.empty()) && std::ssize(x.sizes) > first &&
           std::count(x.sizes.begin() + first, x.sizes.end(), size) > 0;
  });
}

// Equal sizes stay equal. A size only grows where an input may hold indices.
void change_a_size(Program& example, Dice& dice) {
  const std::vector<Size>& sizes = dice.one_of(example.inputs).sizes;
  if (sizes.empty()) return;
  const Size before = dice.one_of(sizes);
  if (!std::holds_alternative<int64_t>(before) || is_fixed(before, example)) return;
  const int64_t size = std::get<int64_t>(before);
  const bool may_shrink = std::ranges::all_of(
      example.inputs, [](const Input& x) { return x.values.empty() && !x.below; });
  const auto other = [&] {
    return may_shrink && dice.chance(30) ? dice.between(1, size - 1)
                                         : dice.one_of({size, size + 1, size + 2, 2 * size});
  };
  if (example.bindings.size() == 1) example.bindings.push_back(example.bindings[0]);
  Ints values(example.bindings.size());
  std::ranges::generate(values, other);
  const Size after = example.size_with_values(values);
  for (Input& input : example.inputs) std::ranges::replace(input.sizes, before, after);
}

void change_dtype(Program& example, Dice& dice, const Policy& policy) {
  const DType before = dice.one_of(example.inputs).dtype;
  const DType after = dice.weighted(policy.dtypes);
  for (Input& input : example.inputs) {
    if (input.dtype != before || input.below || input.number || !input.among.empty() ||
        (!input.values.empty() && is_floating(before) != is_floating(after)))
      continue;
    input.dtype = after;
    input.conj = input.neg = false;
  }
}

}  // namespace

void lay_out(Input& input, Arrangement arrangement) {
  if (!input.values.empty()) std::ranges::replace(arrangement.step, 0, 1);
  input.layout = normalised(arrangement);
}

Program varied_example(Program example, Dice& dice, const Policy& policy, int percent) {
  if (example.inputs.empty()) return example;
  for (int i = 0; i < 2; ++i) {
    if (dice.chance(percent)) change_a_size(example, dice);
  }
  if (dice.chance(percent / 2)) change_dtype(example, dice, policy);
  const bool trains = dice.chance(policy.backward_percent);
  for (Input& input : example.inputs) {
    const bool is_free = std::holds_alternative<Arrangement>(input.layout) && !input.distinct &&
                         !input.number && !has_shared_inputs(example);
    if (is_free && policy.support.strided_inputs && dice.chance(percent / 2))
      lay_out(input, dice.arrangement(std::ssize(input.sizes), dice.weighted(policy.layouts)));
    input.requires_grad = trains && is_differentiable(input.dtype) && !input.number &&
                          (input.requires_grad || (input.values.empty() && dice.chance(percent)));
  }
  return example;
}

}  // namespace stridefuzz
