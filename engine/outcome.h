#pragma once

#include "eager/dispatch.h"
#include "oracle/compare/observation.h"
#include "tracer/compiled.h"

namespace stridefuzz {

// What a program is called with.
struct Invocation {
  const Program& program;
  size_t binding = 0;
  at::Device device;
  uint64_t seed = 0;
  // For a run in float64 on the same numbers: the outputs that the tangents are drawn for.
  const Tensors* narrow_outputs = nullptr;
  // Unless it is 0, the sign of each zero that an operator may pick with either sign.
  double sign_of_open_zeros = 0;
};

// The tensors that one call leaves behind.
struct Outcome {
  std::map<Role, Tensors> tensors;
  Tensors buffers;  // Each input's, with its gaps and guard bands.
  std::optional<Error> error;
  std::optional<Error> survived;  // See Run::survived.
};

// `program` is the invocation's, or its float64 form. With `every_node`, there are also the values
// of all calls, and their gradients.
Outcome run_eagerly(const Invocation& invocation, const Program& program, bool every_node = false);

Outcome run_natively(const Invocation& invocation, tracer::Compiled& compiled,
                     const tracer::Interpreter::Observer& observer = {});

std::vector<double> numbers_of(const at::Tensor& tensor);

// Fills in Values::references until they explain every difference, or leaves them empty if the
// program cannot run in float64. `eager` has every node, and `facts` are its own.
void add_references(Run& run, const Invocation& invocation, const Outcome& eager,
                    const FactsByRole& facts);

bool has_wrong_value(const Run& run);

}  // namespace stridefuzz
