#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {
namespace {

std::vector<Arrangement> plainer(const Arrangement& now, size_t rank) {
  std::vector<Arrangement> options{{},
                                   {.order = channels_last_order(rank)},
                                   {.order = now.order},
                                   {.step = now.step, .start = now.start},
                                   {.order = now.order, .step = now.step}};
  for (size_t dim = 0; dim < rank; ++dim) {
    if (now.step_of(dim) != 1) options.emplace_back(now).step[dim] = 1;
    if (now.step_of(dim) > 2) options.emplace_back(now).step[dim] = 2;
    if (now.start_of(dim) > 0) options.emplace_back(now).start[dim] = now.start[dim] > 1 ? 1 : 0;
    if (dim > 0 && now.dim_at(dim - 1) > now.dim_at(dim)) {
      Ints& order = options.emplace_back(now).order;
      std::swap(order[dim - 1], order[dim]);
    }
  }
  for (Arrangement& option : options) option = normalised(option);
  return options;
}

}  // namespace

// Any odd stride that is left in a repro is then one that the bug needs.
Candidates simplify_layouts(const Hit& hit) {
  const Program& program = hit.program;
  Candidates candidates;
  for (size_t index = 0; index < program.inputs.size(); ++index) {
    const Input& input = program.inputs[index];
    // Another layout could repeat an index along the dimension in which they must be distinct.
    if (input.distinct && hit.cause.kind == Kind::value && input.sizes.size() > 1) {
      continue;
    }
    const auto* arranged = std::get_if<Arrangement>(&input.layout);
    const Arrangement now =
        arranged != nullptr
            ? *arranged
            : approximate(geometry_of(input.sizes, input.layout, program.bindings[hit.binding]));
    for (const Arrangement& option : plainer(now, input.sizes.size())) {
      candidates.emplace_back(program).inputs[index].layout = option;
    }
    if (arranged != nullptr) continue;
    candidates.emplace_back(program).inputs[index].layout = now;
    std::get<ExplicitStrides>(candidates.emplace_back(program).inputs[index].layout).offset = 0;
  }
  for (size_t index = 0; index < program.outputs.size(); ++index) {
    const std::optional<Arrangement>& tangent = program.outputs[index].tangent;
    if (!tangent) continue;
    for (const Arrangement& option : plainer(*tangent, tangent->rank())) {
      candidates.emplace_back(program).outputs[index].tangent = option;
    }
  }
  return candidates;
}

}  // namespace stridefuzz
