
#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {
namespace {

void erase_dim(Input& input, int64_t dim) {
  input.sizes.erase(input.sizes.begin() + dim);
  if (auto* given = std::get_if<ExplicitStrides>(&input.layout)) {
    given->strides.erase(given->strides.begin() + dim);
  } else {
    input.layout = without_dim(std::get<Arrangement>(input.layout), dim);
  }
}

// A program does not say which integers are dimensions, so each reading of them gets a try.
enum class Reading : uint8_t { as_they_are, dimensions, one_per_dimension };

void adapt(Arg& arg, Reading reading, int64_t dim, int64_t rank) {
  if (arg.kind == Arg::Kind::size && arg.integer > dim) --arg.integer;
  if (reading == Reading::dimensions) {
    if (arg.kind == Arg::Kind::integer && arg.integer > dim && arg.integer < rank) --arg.integer;
    if (arg.kind == Arg::Kind::list && arg.items.size() > 1) std::erase(arg.items, Arg(dim));
  } else if (reading == Reading::one_per_dimension && arg.kind == Arg::Kind::list) {
    // Lists such as normalized_shape describe the last dimensions.
    const int64_t position = dim - (rank - std::ssize(arg.items));
    if (position >= 0 && arg.items.size() > 1) arg.items.erase(arg.items.begin() + position);
  }
}

void add_readings(Candidates& candidates, Program program, int64_t dim, int64_t rank) {
  for (Output& output : program.outputs) {
    if (output.tangent && static_cast<int64_t>(output.tangent->rank()) == rank) {
      output.tangent = without_dim(*output.tangent, dim);
    }
  }
  for (const Reading reading :
       {Reading::as_they_are, Reading::dimensions, Reading::one_per_dimension}) {
    for (Call& call : candidates.emplace_back(program).calls) {
      for_each_arg(call.args, [&](Arg& arg) { adapt(arg, reading, dim, rank); });
    }
  }
}

}  // namespace

Candidates lower_ranks(const Hit& hit) {
  const Program& program = hit.program;
  Candidates candidates;
  for (size_t index = 0; index < program.inputs.size(); ++index) {
    const int64_t rank = std::ssize(program.inputs[index].sizes);
    // A vector is plainer than a scalar tensor.
    for (int64_t dim = 0; dim < rank && rank > 1; ++dim) {
      // With the dimensions that it is broadcast against, then alone.
      Program together = program;
      for (Input& input : together.inputs) {
        const int64_t aligned = dim - rank + std::ssize(input.sizes);
        if (aligned >= 0 && input.sizes.size() > 1) erase_dim(input, aligned);
      }
      add_readings(candidates, together, dim, rank);
      Program alone = program;
      erase_dim(alone.inputs[index], dim);
      add_readings(candidates, alone, dim, rank);
    }
  }
  return candidates;
}

}  // namespace stridefuzz
