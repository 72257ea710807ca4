#include "generators/draft.h"

#include <algorithm>
#include <span>

#include "program/operators.h"
#include "program/regions.h"

namespace stridefuzz {

Draft::Draft(Evaluator& evaluator, std::vector<Binding> bindings, const Policy& policy)
    : evaluator_(evaluator), policy_(policy), program_{std::move(bindings)} {
  evaluator_.restart(program_);
}

Value Draft::add_input(Input input) {
  input.name = "x" + std::to_string(names_given_++);
  const Input& added = program_.inputs.emplace_back(std::move(input));
  Value& value = values_.emplace_back(evaluator_.define_last_input(program_));
  value.storage = added.shares.empty() ? added.name : added.shares;
  if (!added.shares.empty()) value.writable = value.writable && value_named(added.shares)->writable;
  // Indices and their like must stay what they are.
  value.is_given = !added.values.empty();
  value.writable = value.writable && !added.below && !added.number && !value.is_given;
  value.usable = !added.number && (builds_on_extremes_ || !value.is_extreme);
  return value;
}

bool Draft::is_supported(const Call& call) const {
  const std::vector<std::string> operands = call.operands();
  return policy_.support.takes(call) && std::ranges::all_of(program_.inputs, [&](const Input& x) {
           return policy_.support.takes(x) || std::ranges::count(operands, x.name) == 0;
         });
}

std::optional<std::vector<Value>> Draft::add_call(Call call) {
  if (!is_supported(call)) return std::nullopt;
  call.results = {"v" + std::to_string(names_given_++)};
  call.unpacks = false;
  if (writes_in_place(call) || (is_custom(call) && may_write(call))) {
    calls_before_last_write_ = program_.calls.size();
  }
  program_.calls.push_back(std::move(call));
  auto results = evaluator_.run_last_call(program_, policy_.max_elements);
  // Large integers, such as a float's bits, are exact until something is computed from them.
  const auto is_too_extreme = [&](const Value& x) {
    return x.is_extreme && is_differentiable(x.dtype) && !allows_extremes_ && !builds_on_extremes_;
  };
  const auto is_unfit = [&](const Value& x) {
    return is_too_extreme(x) || !policy_.support.takes(x.dtype);
  };
  if (!results || std::ranges::any_of(results->tensors, is_unfit)) {
    program_.calls.pop_back();
    return std::nullopt;
  }
  program_.calls.back().results = results->names;
  program_.calls.back().unpacks = results->unpacks;

  const std::optional<Delimiter> delimiter = delimiter_of(program_.calls.back().op);
  if (delimiter && delimiter->part != Delimiter::Part::begin) hide_last_block();

  std::vector<Value> all;
  for (const std::string& name : results->names) all.push_back({name});
  // The first result is the main one, so it goes last, where the next call is likeliest to take it.
  for (auto result = results->tensors.rbegin(); result != results->tensors.rend(); ++result) {
    result->usable = result->usable && (builds_on_extremes_ || !result->is_extreme);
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

void Draft::hide_last_block() {
  const size_t closer = program_.calls.size() - 1;
  const std::vector<size_t> delimiters = region_at(program_, closer).delimiters;
  for (size_t index = delimiters[delimiters.size() - 2]; index < closer; ++index) {
    for (Value& value : values_) {
      if (std::ranges::count(program_.calls[index].results, value.name) == 0) continue;
      value.is_hidden = true;
      value.usable = false;
    }
  }
}

bool Draft::is_in_block() const { return has_regions(program_) && depths_of(program_).back() > 0; }

void Draft::adopt(Input input, Renames& renames) {
  if (!input.shares.empty()) input.shares = renames.at(input.shares);
  const std::string name = input.name;
  renames[name] = add_input(std::move(input)).name;
}

void Draft::adopt(Call call, Renames& renames, const std::function<void(Call&)>& change) {
  bool has_operands = true;
  for_each_arg(call.args, [&](Arg& arg) {
    if (!arg.names_a_value()) return;
    has_operands = has_operands && renames.contains(arg.text);
    if (has_operands) arg.text = renames.at(arg.text);
  });
  if (!has_operands) return;
  const Checkpoint before = checkpoint();
  if (change) change(call);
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

void Draft::retire_since(const Checkpoint& checkpoint) {
  for (Value& value : std::span(values_).subspan(checkpoint.values)) value.usable = false;
}

void Draft::hide_since(const Checkpoint& checkpoint) {
  retire_since(checkpoint);
  for (Value& value : std::span(values_).subspan(checkpoint.values)) value.is_hidden = true;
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
