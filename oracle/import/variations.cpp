#include "oracle/import/import.h"

#include <algorithm>
#include <numeric>

#include "program/operators.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

using Variations = std::vector<Program>;
using Places = std::vector<size_t>;  // Among the inputs.

// Gaps and offsets reach no further than a model's first call, so only a custom operator gets them.
std::vector<Arrangement> arrangements_for(size_t rank, bool is_thorough) {
  Ints reversed(rank);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  std::vector<Arrangement> all{{}, {.order = channels_last_order(rank)}, {.order = reversed}};
  if (!is_thorough) return all;
  Ints last(rank);
  last.back() = 1;
  all.push_back({.step = Ints(rank, 2)});
  all.push_back({.start = last});
  all.push_back({.step = last});
  return all;
}

void add_layouts(Variations& variations, const Program& program, const Places& places,
                 bool is_thorough) {
  for (size_t way = 0; way < arrangements_for(1, is_thorough).size(); ++way) {
    Program& varied = variations.emplace_back(program);
    for (const size_t place : places) {
      Input& input = varied.inputs[place];
      input.layout = normalised(arrangements_for(input.sizes.size(), is_thorough)[way]);
    }
  }
}

// In the dimension `dim` of the arguments that agree with the first on it.
void add_sizes(Variations& variations, const Program& program, const Places& places, size_t dim) {
  const Size before = program.inputs[places[0]].sizes[dim];
  const auto* size = std::get_if<int64_t>(&before);
  if (size == nullptr || *size == 0) return;  // The case has bindings of its own for it.
  for (const int64_t after : {int64_t{1}, *size + 1}) {
    Program& varied = variations.emplace_back(program);
    for (const size_t place : places) {
      std::vector<Size>& sizes = varied.inputs[place].sizes;
      if (dim < sizes.size() && sizes[dim] == before) sizes[dim] = after;
    }
    for (Call& call : varied.calls) {
      const bool takes_sizes = has_trait(call.op, OpTrait::takes_sizes);
      if (!takes_sizes || dim > 0 || call.args.size() < 2 || call.args[1].items.empty()) continue;
      Arg& outermost = call.args[1].items[0];
      if (outermost.kind == Arg::Kind::integer && outermost.integer > 0 &&
          outermost.integer % *size == 0) {
        outermost.integer = outermost.integer / *size * after;
      }
    }
  }
}

// A compiler drops a call whose result is unused, and with it a write that is not declared.
void add_with_result_unused(Variations& variations, const Program& program, size_t index) {
  Program varied = program;
  drop_backward(varied);
  varied.calls.resize(index + 1);
  varied.outputs.clear();
  for (const std::string& operand : program.calls[index].operands()) {
    varied.outputs.push_back({"after_" + std::to_string(varied.outputs.size())});
    varied.calls.push_back(
        {{varied.outputs.back().name}, "aten.mul.Tensor", {Arg::tensor(operand), 3}});
  }
  variations.push_back(varied);
}

// A write to a result reaches the operand that it aliases without saying so.
void add_with_result_written(Variations& variations, const Program& program, size_t index) {
  add_with_result_unused(variations, program, index);
  std::vector<Call>& calls = variations.back().calls;
  const Call write{
      {"written"}, "aten.mul_.Tensor", {Arg::tensor(program.calls[index].results[0]), 3}};
  calls.insert(calls.begin() + static_cast<ptrdiff_t>(index) + 1, write);
}

}  // namespace

std::vector<Program> variations_of(const Program& program, size_t arguments) {
  Places places;
  for (size_t place = 0; place < program.inputs.size(); ++place) {
    const Input& input = program.inputs[place];
    const bool is_shared =
        !input.shares.empty() || std::ranges::count(program.inputs, input.name, &Input::shares) > 0;
    if (std::stoul(input.name.substr(1)) < arguments && !input.sizes.empty() && !is_shared &&
        !input.distinct) {
      places.push_back(place);
    }
  }
  const bool has_custom = std::ranges::any_of(program.calls, is_custom);
  Variations proposed;
  if (!places.empty()) {
    add_layouts(proposed, program, places, has_custom);
    const size_t dims = has_custom ? program.inputs[places[0]].sizes.size() : 1;
    for (size_t dim = 0; dim < dims; ++dim) add_sizes(proposed, program, places, dim);
  }
  for (size_t i = 0; i < places.size() && has_custom; ++i) {
    add_layouts(proposed, program, {places[i]}, true);
  }
  for (size_t index = 0; index < program.calls.size(); ++index) {
    const Call& call = program.calls[index];
    const auto first = std::ranges::find(program.calls, call.op, &Call::op);
    if (!is_custom(call) || &*first != &call) continue;
    add_with_result_unused(proposed, program, index);
    add_with_result_written(proposed, program, index);
  }
  Variations variations{tidied(program)};
  for (const Program& varied : proposed) {
    if (validate(varied)) continue;
    Program tidy = tidied(varied);
    if (std::ranges::count(variations, tidy) == 0) variations.push_back(std::move(tidy));
  }
  variations.erase(variations.begin());
  return variations;
}

}  // namespace stridefuzz
