#pragma once

#include <algorithm>

#include "program/program.h"

// What the generator, the oracle and the scheduler all ask of a program, or do to one.
namespace stridefuzz {

// Batch norm updates its statistics, whatever its name.
inline bool may_write(const Call& call) {
  return writes_in_place(call) || call.op.find("batch_norm") != std::string::npos;
}

inline bool has_out_argument(const Call& call) {
  return !call.args.empty() && call.args.back().kind == Arg::Kind::keyword &&
         call.args.back().text == "out";
}

inline bool is_custom(const Call& call) { return !call.op.starts_with("aten."); }

// A model, as opposed to anything that is generated.
inline bool is_long(const Program& program) { return program.calls.size() > 32; }

inline bool has_shared_inputs(const Program& program) {
  return std::ranges::any_of(program.inputs, [](const Input& x) { return !x.shares.empty(); });
}

inline void drop_backward(Program& program) {
  for (Input& input : program.inputs) input.requires_grad = false;
  for (Output& output : program.outputs) output.tangent.reset();
}

}  // namespace stridefuzz
