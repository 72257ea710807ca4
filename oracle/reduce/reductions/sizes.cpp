#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {
namespace {

// Integer arguments often restate a size, or the product of neighbouring ones. This makes those
// that matched `before` match `after`: all of them, then each alone, since some match by chance.
void add_with_arguments_following(Candidates& candidates, const Program& before,
                                  const Program& after) {
  std::set<std::pair<int64_t, int64_t>> changes;
  for (size_t index = 0; index < before.inputs.size(); ++index) {
    const Ints old_sizes = evaluate(before.inputs[index].sizes, before.bindings[0]);
    const Ints new_sizes = evaluate(after.inputs[index].sizes, after.bindings[0]);
    for (size_t first = 0; first < old_sizes.size(); ++first) {
      int64_t old_product = 1;
      int64_t new_product = 1;
      for (size_t dim = first; dim < old_sizes.size(); ++dim) {
        old_product *= old_sizes[dim];
        new_product *= new_sizes[dim];
        if (old_product != new_product) changes.emplace(old_product, new_product);
      }
    }
  }
  const std::map<int64_t, int64_t> usual(changes.begin(), changes.end());
  for (Call& call : candidates.emplace_back(after).calls) {
    for_each_arg(call.args, [&](Arg& arg) {
      if (arg.kind == Arg::Kind::integer && usual.contains(arg.integer)) {
        arg.integer = usual.at(arg.integer);
      }
    });
  }
  if (after.calls.size() > 1) return;  // There would be too many to try.
  for (const Call& call : after.calls) {
    for (size_t index = 0; index < call.args.size(); ++index) {
      for (const auto& [from, to] : changes) {
        if (call.args[index] == Arg(from)) candidates.emplace_back(after).calls[0].args[index] = to;
      }
    }
  }
}

Program with_indices_below(int64_t bound, Program program) {
  for (Input& input : program.inputs) {
    if (input.below && evaluate(*input.below, program.bindings[0]) > bound) input.below = bound;
  }
  return program;
}

Ints plainer_sizes(int64_t size) {
  if (size < 2) return {2, 3, 1};
  if (size == 2) return {};
  // Ever smaller steps, so that the search for a threshold takes the logarithm of its size.
  Ints sizes{2, 3};
  for (int64_t step = size / 2; step > 0; step /= 2) sizes.push_back(size - step);
  return sizes;
}

}  // namespace

Candidates shrink_sizes(const Hit& hit) {
  const Program& program = hit.program;
  Candidates candidates;
  const auto propose = [&](const Program& changed) {
    candidates.push_back(changed);
    add_with_arguments_following(candidates, program, changed);
  };
  for (size_t index = 0; index < program.inputs.size(); ++index) {
    for (size_t dim = 0; dim < program.inputs[index].sizes.size(); ++dim) {
      const Size& size = program.inputs[index].sizes[dim];
      for (const int64_t value : plainer_sizes(evaluate(size, program.bindings.back()))) {
        // Equal sizes are often equal for a reason, so they first change together.
        Program together = program;
        for (Input& input : together.inputs) std::ranges::replace(input.sizes, size, Size(value));
        propose(with_indices_below(value, together));
        Program alone = program;
        alone.inputs[index].sizes[dim] = value;
        propose(alone);
        propose(with_indices_below(value, alone));
      }
    }
  }
  for (size_t index = 0; index < program.bindings.size(); ++index) {
    for (const auto& [symbol, now] : program.bindings[index]) {
      for (const int64_t value : plainer_sizes(now)) {
        candidates.emplace_back(program).bindings[index][symbol] = value;
      }
    }
  }
  return candidates;
}

}  // namespace stridefuzz
