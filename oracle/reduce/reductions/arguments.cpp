#include <algorithm>

#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {
namespace {

Args plainer(const Arg& arg, const Hit& hit);

// Every list that differs from `args` by one plainer item.
std::vector<Args> with_plainer_item(const Args& args, const Hit& hit) {
  std::vector<Args> options;
  for (size_t index = 0; index < args.size(); ++index) {
    // A first operand is never optional, though some operators take None for an empty tensor.
    if (index == 0 && args[index].kind == Arg::Kind::tensor) continue;
    for (const Arg& item : plainer(args[index], hit)) options.emplace_back(args)[index] = item;
  }
  return options;
}

Args observed_size(const Arg& arg, const Hit& hit) {
  if (hit.eager.empty()) return {};
  const auto& facts = hit.eager[hit.binding].at(Role::value)[hit.program.index_of(arg.text)];
  if (!facts) return {};  // It is inside a region.
  const Ints& sizes = facts->geometry.sizes;
  const int64_t dim = arg.integer < 0 ? arg.integer + std::ssize(sizes) : arg.integer;
  // A call may have changed the tensor's rank since it was made.
  return dim >= 0 && dim < std::ssize(sizes) ? Args{sizes[dim]} : Args{};
}

bool is_number(const std::string& name, const Hit& hit) {
  const auto input = std::ranges::find(hit.program.inputs, name, &Input::name);
  return input != hit.program.inputs.end() && input->number;
}

Args plainer(const Arg& arg, const Hit& hit) {
  Args options;
  switch (arg.kind) {
    case Arg::Kind::boolean: return {false};
    case Arg::Kind::integer: return {0, 1, 2, arg.integer / 2};
    case Arg::Kind::tensor: return is_number(arg.text, hit) ? Args{2} : Args{Arg()};
    case Arg::Kind::size: return observed_size(arg, hit);
    case Arg::Kind::arithmetic:
      if (is_size_expression(arg) && arg.items[0].kind == Arg::Kind::integer &&
          arg.items[1].kind == Arg::Kind::integer) {
        try {
          return {apply_arithmetic(arg.items[0].integer, arg.text, arg.items[1].integer)};
        } catch (const std::domain_error&) {
          return {};  // Python raises there too.
        }
      }
      [[fallthrough]];
    case Arg::Kind::function: options = arg.items; break;
    case Arg::Kind::list:
      // A short list of integers may be taken as shorthand, but an empty one is a corner of its
      // own.
      for (ptrdiff_t index = 0; index < std::ssize(arg.items) && arg.items.size() > 1; ++index) {
        Args& items = options.emplace_back(arg).items;
        items.erase(items.begin() + index);
      }
      break;
    default: break;
  }
  for (const Args& items : with_plainer_item(arg.items, hit)) {
    options.emplace_back(arg).items = items;
  }
  return options;
}

// roll's shifts and dims, for one, can only be shortened together.
Args with_lists_shortened(Args args, ptrdiff_t position) {
  for (Arg& arg : args) {
    if (arg.kind == Arg::Kind::list && arg.items.size() > 1 && position < std::ssize(arg.items)) {
      arg.items.erase(arg.items.begin() + position);
    }
  }
  return args;
}

}  // namespace

Candidates simplify_arguments(const Hit& hit) {
  Candidates candidates;
  for (size_t index = 0; index < hit.program.calls.size(); ++index) {
    if (is_plain(hit.program.calls[index]) && !hit.cause.op) continue;
    const Args& args = hit.program.calls[index].args;
    std::vector<Args> options{with_lists_shortened(args, 0), with_lists_shortened(args, 1)};
    for (ptrdiff_t i = 0; i < std::ssize(args); ++i) {
      if (args[i].kind != Arg::Kind::keyword && i + 1 < std::ssize(args)) continue;
      Args& fewer = options.emplace_back(args);
      fewer.erase(fewer.begin() + i);
    }
    std::ranges::move(with_plainer_item(args, hit), std::back_inserter(options));
    for (Args& option : options) {
      candidates.emplace_back(hit.program).calls[index].args = std::move(option);
    }
  }
  return candidates;
}

}  // namespace stridefuzz
