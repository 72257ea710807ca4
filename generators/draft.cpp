#include "generators/draft.h"

#include <algorithm>

namespace stridefuzz {

Draft::Draft(Evaluator& evaluator, std::vector<Binding> bindings, int64_t max_elements)
    : evaluator_(evaluator), max_elements_(max_elements), program_{std::move(bindings)} {
  evaluator_.restart(program_);
}

Value Draft::add_input(Input input) {
  input.name = "x" + std::to_string(names_given_++);
  const Input& added = program_.inputs.emplace_back(std::move(input));
  Value& value = values_.emplace_back(evaluator_.define_last_input(program_));
  value.storage = added.shares.empty() ? added.name : added.shares;
  if (!added.shares.empty()) value.writable = value.writable && value_named(added.shares)->writable;
  // Indices and their like must stay what they are.
  value.writable = value.writable && !added.below;
  return value;
}

std::optional<std::vector<Value>> Draft::add_call(Call call) {
  call.results = {"v" + std::to_string(names_given_++)};
  call.unpacks = false;
  if (writes_in_place(call)) {
    calls_before_last_write_ = program_.calls.size();
  }
  program_.calls.push_back(std::move(call));
  auto results = evaluator_.run_last_call(program_, max_elements_);
  if (!results ||
      (!allows_extremes_ && std::ranges::any_of(results->tensors, &Value::is_extreme))) {
    program_.calls.pop_back();
    return std::nullopt;
  }
  program_.calls.back().results = results->names;
  program_.calls.back().unpacks = results->unpacks;

  std::vector<Value> all;
  for (const std::string& name : results->names) all.push_back({name});
  // The first result is the main one, so it goes last, where the next call is likeliest to take it.
  for (auto result = results->tensors.rbegin(); result != results->tensors.rend(); ++result) {
    const auto operand = std::ranges::find(values_, result->storage, &Value::name);
    result->storage = operand != values_.end() ? operand->storage : result->name;
    if (operand != values_.end()) {
      // Bits that are written as another dtype need not be a valid bool, or a moderate number.
      const bool reinterprets =
          operand->dtype != result->dtype && !is_differentiable(result->dtype);
      result->writable = result->writable && operand->writable && !reinterprets;
      // The call has changed its operand's sizes, so what is known of that is out of date.
      if (writes_in_place(program_.calls.back()) && operand->shape != result->shape) {
        operand->usable = false;
      }
    }
    *std::ranges::find(all, result->name, &Value::name) = values_.emplace_back(*result);
  }
  return all;
}

void Draft::adopt(Input input, Renames& renames) {
  if (!input.shares.empty()) input.shares = renames.at(input.shares);
  const std::string name = input.name;
  renames[name] = add_input(std::move(input)).name;
}

void Draft::adopt(Call call, Renames& renames) {
  bool has_operands = true;
  for_each_arg(call.args, [&](Arg& arg) {
    if (!arg.names_a_value()) return;
    has_operands = has_operands && renames.contains(arg.text);
    if (has_operands) arg.text = renames.at(arg.text);
  });
  if (!has_operands) return;
  const Checkpoint before = checkpoint();
  const auto results = add_call(call);
  if (!results || results->size() != call.results.size()) return go_back_to(before);
  for (size_t i = 0; i < results->size(); ++i) renames[call.results[i]] = (*results)[i].name;
}

Draft::Checkpoint Draft::checkpoint() const {
  return {program_.inputs.size(), program_.calls.size(), values_.size()};
}

void Draft::go_back_to(const Checkpoint& checkpoint) {
  program_.inputs.resize(checkpoint.inputs);
  program_.calls.resize(checkpoint.calls);
  values_.resize(checkpoint.values);
  if (calls_before_last_write_ >= checkpoint.calls) {
    calls_before_last_write_.reset();
    evaluator_.restart(program_);
  }
}

Size Draft::size_of(const Extent& extent) {
  Ints values;
  for (size_t i = 0; i < program_.bindings.size(); ++i) values.push_back(extent[i]);
  return program_.size_with_values(values);
}

std::vector<Size> Draft::sizes_of(const Shape& shape) {
  std::vector<Size> sizes;
  for (const Extent& extent : shape) sizes.push_back(size_of(extent));
  return sizes;
}

const Value* Draft::value_named(const std::string& name) const {
  const auto found = std::ranges::find(values_, name, &Value::name);
  return found == values_.end() ? nullptr : &*found;
}

}  // namespace stridefuzz
