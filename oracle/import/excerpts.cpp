#include "oracle/import/import.h"

#include <algorithm>

#include "oracle/reduce/reductions/reductions.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

constexpr size_t kCallsInExcerpt = 6;
constexpr int64_t kLargestKept = 6;

// Equal sizes stay equal, and an even one can still be halved.
int64_t small_size(int64_t size) { return size <= kLargestKept ? size : 4 + size % 2; }

Program with_small_sizes(Program program) {
  for (Input& input : program.inputs) {
    for_each_size(input,
                  [&](Size& size) { size = small_size(evaluate(size, program.bindings[0])); });
    input.distinct = false;
  }
  for (Call& call : program.calls) {
    for_each_arg(call.args, [](Arg& arg) {
      if (arg.kind == Arg::Kind::integer) arg.integer = small_size(arg.integer);
    });
  }
  program.bindings.assign(2, {});  // For the calls that a generator adds.
  return program;
}

}  // namespace

std::vector<Program> excerpts_of(Runner& runner, const Program& program) {
  const Hit whole{.program = program, .eager = judge(runner, program, Target::eager()).eager};
  std::vector<Program> excerpts;
  for (size_t begin = 0; begin < program.calls.size() && !whole.eager.empty();
       begin += kCallsInExcerpt / 2) {
    const size_t end = std::min(begin + kCallsInExcerpt, program.calls.size());
    Program excerpt = with_small_sizes(window_of(whole, begin, end).front());
    if (validate(excerpt)) continue;
    excerpt = tidied(excerpt);
    const bool has_plain_inputs = std::ranges::all_of(excerpt.inputs, [](const Input& x) {
      return std::holds_alternative<Arrangement>(x.layout);
    });
    if (has_plain_inputs && std::ranges::count(excerpts, excerpt) == 0) excerpts.push_back(excerpt);
  }
  return excerpts;
}

}  // namespace stridefuzz
