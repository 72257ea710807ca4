#pragma once

#include <optional>
#include <vector>

#include "generators/value.h"
#include "program/program.h"

namespace stridefuzz {

// Other data, in another PyTorch, must stay clear of overflow and of a logarithm's pole too.
inline constexpr double kLargestModerate = 1e4;
inline constexpr double kLeastPositive = 0.01;

// What a tensor shows under one binding.
struct Glimpse {
  DType dtype = DType::float32;
  Geometry geometry;
  bool base_overlaps = false;
  // A view that was taken under no_grad claims to require a gradient, but passes none on.
  bool passes_gradient = false;
  bool base_is_trained_leaf = false;
  double least = 0;  // Of its numbers, if it has any. With a NaN among them, this is NaN or huge.
  double most = 0;
};

// Adds what the tensor shows under one more binding. False if it is unfit to build on.
bool learn(Value& value, const Glimpse& glimpse, size_t binding);

// The dtype in which an input's numbers are drawn, before they are cast to its own.
constexpr DType drawn_as(DType dtype) {
  return !is_shell(dtype) ? dtype : is_float8(dtype) ? DType::float32 : DType::int64;
}

// Whether a call whose operator is tagged as having sizes that depend on data is to be taken at
// that. Those of index depend on data only with a mask.
inline bool trusts_open_sizes_tag(const Call& call) { return call.op != "aten.index.Tensor"; }

// Runs a program eagerly, under every binding, while it is being built. This is why the operator
// table needs no shape rules. There is one with LibTorch and one with Python, which see the same.
class Evaluator {
 public:
  struct Results {
    std::vector<std::string> names;  // Of all results, even those that are not tensors.
    bool unpacks = false;
    std::vector<Value> tensors;  // Each one's `storage` is an operand that it aliases, or empty.
  };

  virtual ~Evaluator() = default;

  // Forgets everything, then runs a program all of whose calls it has accepted before.
  virtual void restart(const Program& program) = 0;
  virtual Value define_last_input(const Program& program) = 0;
  // The call has one result name, from which the names of several are derived. Returns nothing if
  // eager refuses the call, or its results are larger than `max_elements`. A refused call may
  // have written to its operands.
  virtual std::optional<Results> run_last_call(const Program& program, int64_t max_elements) = 0;
  virtual bool backward_runs(const Program& program) = 0;
};

}  // namespace stridefuzz
