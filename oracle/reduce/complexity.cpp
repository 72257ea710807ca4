
#include <algorithm>

#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {
namespace {

// 2 is the plainest size. A repro with a size of 0 or 1 should be one that needs it.
int64_t cost_of_size(int64_t size) { return size == 0 ? 12 : size == 1 ? 5 : size - 2; }

int64_t cost_of(const Arrangement& arrangement) {
  int64_t cost = 0;
  // Everybody knows channels_last, so it is the plainest order but one.
  if (!memory_format_of(arrangement.order).empty()) {
    cost = 1;
  } else {
    for (auto dim = arrangement.order.begin(); dim != arrangement.order.end(); ++dim) {
      cost += 2 * std::count_if(dim, arrangement.order.end(), [&](auto d) { return d < *dim; });
    }
  }
  for (const int64_t step : arrangement.step) cost += step == 1 ? 0 : 30 + step;
  for (const int64_t start : arrangement.start) cost += start == 0 ? 0 : 30 + start;
  return cost;
}

int64_t cost_of(const ExplicitStrides& given) { return given.offset == Size{0} ? 1000 : 1001; }

int64_t cost_of(const Arg& arg) {
  constexpr int64_t kLarge = 50;
  switch (arg.kind) {
    case Arg::Kind::none: return 1;
    case Arg::Kind::boolean: return 1 + arg.integer;
    case Arg::Kind::integer: return arg.integer < 0 ? 4 : 1 + std::min(arg.integer, kLarge);
    case Arg::Kind::size: return 2 * kLarge;
    default: return 5;
  }
}

}  // namespace

Complexity complexity_of(const Program& program) {
  Complexity total{.regions = std::ssize(regions_of(program)),
                   .calls = std::ssize(program.calls),
                   .bindings = std::ssize(program.bindings),
                   .outputs = std::ssize(program.outputs),
                   .options = std::ssize(program.options),
                   .inputs = std::ssize(program.inputs)};
  for (const Input& input : program.inputs) {
    total.dimensions += std::ssize(input.sizes);
    total.layouts += std::visit([](const auto& layout) { return cost_of(layout); }, input.layout);
    for (const Binding& binding : program.bindings) {
      for (const int64_t size : evaluate(input.sizes, binding)) total.sizes += cost_of_size(size);
    }
    total.data += (input.dtype != DType::float32 ? 3 : 0) + (input.positive ? 1 : 0) +
                  (input.requires_grad ? 1 : 0) + (input.distinct ? 1 : 0);
    total.circumstances += (input.conj ? 1 : 0) + (input.neg ? 1 : 0) +
                           (input.shares.empty() ? 0 : 1) + (input.subclass ? 1 : 0) +
                           (input.wrapper ? 1 : 0) + (input.at_first ? 1 : 0) +
                           std::ssize(input.among);
  }
  for (const Output& output : program.outputs) {
    total.tangents += output.tangent ? 1 : 0;
    total.layouts += output.tangent ? cost_of(*output.tangent) : 0;
  }
  for (const Call& call : program.calls) {
    for (const auto& mark : kMarks) total.circumstances += call.marks.*mark.second ? 1 : 0;
    total.operators += is_plain(call) ? 0 : only_brings_a_gradient(call, program) ? 1 : 2;
    for_each_arg(call.args, [&](const Arg& arg) { total.arguments += cost_of(arg); });
  }
  return total;
}

}  // namespace stridefuzz
