#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "program/arg.h"
#include "program/dtype.h"
#include "program/layout.h"

namespace stridefuzz {

// A tensor of random numbers that the program is called with.
struct Input {
  std::string name;
  DType dtype = DType::float32;
  std::vector<Size> sizes;
  Layout layout;
  bool positive = false;      // For logarithms, roots, variances and divisors.
  std::optional<Size> below;  // For indices: integers from 0 up to this.
  bool requires_grad = false;

  bool operator==(const Input&) const = default;
};

// The least element of an integer or bool input, and the bound that all stay below.
std::pair<int64_t, Size> integer_range(const Input& input);

// One dispatcher call.
struct Call {
  std::vector<std::string> results;
  std::string op;  // A schema name, such as aten.permute.default.
  Args args;
  bool unpacks = false;  // The operator returns a tuple or a list, even if of one tensor.

  bool operator==(const Call&) const = default;
};

struct Output {
  std::string name;
  std::optional<Arrangement> tangent;  // With one, backward starts from this output.

  bool operator==(const Output&) const = default;
};

// A straight-line tensor program, free of Python and PyTorch. validate() checks that
//  1. there is a binding, and all bindings give values to the same symbols;
//  2. every value and symbol has a name of its own that is safe in Python source;
//  3. a value is defined before it is used, and there is an output;
//  4. every layout fits its tensor, and every input is within the limits.
// Whether an operator accepts its arguments is for PyTorch to say.
struct Program {
  std::vector<Binding> bindings{Binding{}};
  std::vector<Input> inputs;
  std::vector<Call> calls;
  std::vector<Output> outputs;
  std::vector<std::string> expected;  // Ids of the findings that a corpus entry is known to show.

  bool has_backward() const;
  // The inputs, then every call's results. Observations number values in this order.
  std::vector<std::string> value_names() const;
  // Every name that an argument or an output mentions.
  std::set<std::string> used_names() const;
  // A constant if the values, one for each binding, are all the same; else a symbol that has them.
  Size size_with_values(const Ints& values);

  bool operator==(const Program&) const = default;
};

// Calls `action` on every Size in an input.
template <typename InputType, typename Action>
void for_each_size(InputType& input, const Action& action) {
  for (auto& size : input.sizes) action(size);
  if (input.below) action(*input.below);
  if (auto* given = std::get_if<ExplicitStrides>(&input.layout)) {
    for (auto& stride : given->strides) action(stride);
    action(given->offset);
  }
}

// "roll" for aten.roll.default.
std::string short_name(const std::string& op);

// aten.roll.default for "roll", and aten.add.Tensor for "add.Tensor".
std::string aten_schema_name(std::string_view name);

// Whether a call writes to an argument, going by PyTorch's naming: add_, or out=.
bool writes_in_place(const Call& call);

// Makes every use of the value `from` a use of `to`.
void replace_uses(Program& program, const std::string& from, const std::string& to);

// Drops unused inputs and symbols, turns symbols with one value into constants, and renames
// inputs x0, x1..., results v0, v1... and symbols s0, s1...
Program tidied(Program program);

}  // namespace stridefuzz
