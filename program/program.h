#pragma once

#include <map>
#include <memory>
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
  bool distinct = false;  // With `below`: no integer is drawn twice.
  bool conj = false;      // PyTorch's lazy conjugation, and
  bool neg = false;       // its lazy negation.
  std::string shares;     // The earlier input in whose storage it lies, if any.
  Args among;             // If there are any, each element is one of these numbers.
  // It is a Python number: this integer, or with float64 a quarter of it.
  std::optional<Size> number;
  // In the first binding it is a contiguous copy of its own, in this dtype.
  std::optional<DType> at_first;
  bool subclass = false;  // Its type is a subclass of Tensor that adds nothing,
  bool wrapper = false;   // or one that wraps two tensors.
  Args values;            // If there are any, its elements in row-major order, over and over.

  bool operator==(const Input&) const = default;
};

inline constexpr std::array<std::pair<std::string_view, bool Input::*>, 7> kInputFlags{
    {{"positive", &Input::positive},
     {"distinct", &Input::distinct},
     {"conj", &Input::conj},
     {"neg", &Input::neg},
     {"subclass", &Input::subclass},
     {"wrapper", &Input::wrapper},
     {"requires_grad", &Input::requires_grad}}};

// The number of elements that the input's storage is sure to have.
int64_t storage_size(const Input& input, const Binding& binding);

// The least element of an integer or bool input, and the bound that all stay below.
std::pair<int64_t, Size> integer_range(const Input& input);

// What the Python source does around a call.
struct Marks {
  bool after_break = false;  // A graph break comes first.
  bool no_grad = false;
  bool autocast = false;  // To bfloat16.
  bool captured = false;  // Dynamo is to keep numbers and sizes that depend on data in its graph.
  bool seeded = false;    // It draws the same random numbers in every run.
  bool rejected = false;  // Eager is to raise here, and so is a compiled program.

  bool operator==(const Marks&) const = default;
};

inline constexpr std::array<std::pair<std::string_view, bool Marks::*>, 6> kMarks{
    {{"after_break", &Marks::after_break},
     {"no_grad", &Marks::no_grad},
     {"autocast", &Marks::autocast},
     {"captured", &Marks::captured},
     {"seeded", &Marks::seeded},
     {"rejected", &Marks::rejected}}};

// Where a user's code makes a call.
struct Origin {
  std::string file;
  int64_t line = 0;
  std::optional<std::string> module;  // As named_modules() spells it.
};

// It follows a call through copies and reductions, but is no part of the program or of its text.
struct Provenance {
  std::shared_ptr<const Origin> origin;

  bool operator==(const Provenance& /*other*/) const { return true; }
};

// One dispatcher call, or a delimiter of a region (program/regions.h). A result is a tensor, a
// number that later calls may take, or None.
struct Call {
  std::vector<std::string> results;
  std::string op;  // A schema name, such as aten.permute.default.
  Args args;
  bool unpacks = false;  // The operator returns a tuple or a list, even if of one tensor.
  Marks marks;
  Provenance provenance;

  // The values that it is given, in order. Those whose size or device it asks for are not.
  std::vector<std::string> operands() const;

  bool operator==(const Call&) const = default;
};

struct Output {
  std::string name;
  std::optional<Arrangement> tangent;  // With one, backward starts from this output.

  bool operator==(const Output&) const = default;
};

// A finding that a stored program is known to show.
struct Expectation {
  std::string id;
  std::string pipeline;     // Where, if that is stated.
  bool is_accepted = true;  // `expect`, which is no failure, as opposed to `found`.

  bool operator==(const Expectation&) const = default;
};

// Settings for a compiler, by name. Each is a number, a bool, a string or None.
using CompilerOptions = std::map<std::string, Arg>;

// What a finding was made with, outside its program, by name. A name may have several values.
// docs/reference/programs.md lists them.
using Prerequisites = std::set<std::pair<std::string, std::string>>;

// A tensor program, free of Python and PyTorch. validate() checks that
//  1. there is a binding, and all bindings give values to the same symbols;
//  2. every value and symbol has a name of its own that is safe in Python source;
//  3. a value is defined before it is used, in a block that is still open, and there is an output;
//  4. every layout fits its tensor, and every input is within the limits.
// Whether an operator accepts its arguments is for PyTorch to say.
struct Program {
  std::vector<Binding> bindings{Binding{}};
  std::vector<Input> inputs;
  std::vector<Call> calls;
  std::vector<Output> outputs;
  std::vector<Expectation> expected;
  CompilerOptions options;      // A pipeline that has none takes no notice of them.
  std::string device;           // Where its findings were made, if that is stated.
  Prerequisites prerequisites;  // Of its findings.

  bool has_backward() const;
  // The inputs, then every call's results. Observations number values in this order.
  std::vector<std::string> value_names() const;
  size_t index_of(const std::string& value_name) const;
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
  if (input.number) action(*input.number);
  if (auto* given = std::get_if<ExplicitStrides>(&input.layout)) {
    for (auto& stride : given->strides) action(stride);
    action(given->offset);
  }
}

// "roll" for aten.roll.default.
std::string short_name(const std::string& op);

// aten.roll.default for "roll", and aten.add.Tensor for "add.Tensor".
std::string aten_schema_name(std::string_view name);

// These go by the operator's schema and tags.
// Whether a call writes to its first argument, as add_ does, or to an out= argument.
bool writes_in_place(const Call& call);
// Whether an operator's result has no defined elements: empty_like, or rand_like.
bool gives_arbitrary_values(const std::string& op);
bool is_backward_kernel(const std::string& op);
// Whether an operator's values depend on its operand's layout, by design.
bool observes_layout(const std::string& op);

// A model, as opposed to anything that is generated.
inline bool is_long(const Program& program) { return program.calls.size() > 32; }
bool has_shared_inputs(const Program& program);
// Whether an input has `values`, which may be indices into the others.
bool has_given_values(const Program& program);
bool has_mark(const Program& program, bool Marks::*mark);
void drop_backward(Program& program);

// Makes every use of the value `from` a use of `to`.
void replace_uses(Program& program, const std::string& from, const std::string& to);

// The programs as one, which has the inputs, calls and outputs of each in turn. One with fewer
// bindings than the rest repeats its last. It has the options of the first.
Program side_by_side(const std::vector<Program>& programs);

// Drops unused inputs and symbols, turns symbols with one value into constants, and renames
// inputs x0, x1..., results v0, v1... and symbols s0, s1...
Program tidied(Program program);

}  // namespace stridefuzz
