#include "generators/boundaries.h"

#include <cmath>
#include <limits>

#include "generators/arguments.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

// Kernels do not check these.
const std::set<std::string_view> kUnchecked{
    "reduction", "mode", "interpolation_mode", "padding_mode", "compute_mode", "N", "C",
    "HxW",       "group"};

class BoundaryDrawer {
 public:
  BoundaryDrawer(Args& args, const Schema& schema, Draw& d, Value first)
      : schema_(schema), d_(d), first_(std::move(first)) {
    for (size_t position = 0; position < args.size(); ++position) {
      const Parameter* parameter = parameter_for(args[position], position, schema);
      const Arg& arg = args[position].without_keyword();
      if (parameter == nullptr || arg.kind != Arg::Kind::integer) continue;
      if (!is_dimension(*parameter)) others_.push_back(arg.integer);
      if (is_dimension(*parameter) && arg.integer >= -first_.rank() && arg.integer < first_.rank())
        dim_ = arg.integer;
    }
  }

  void move(Arg& arg, const Parameter& parameter) {
    using enum Parameter::Type;
    if (parameter.is_optional && arg.kind != Arg::Kind::none && d_.chance(20)) {
      arg = Arg();
    } else if (is_dimension(parameter)) {
      count_from_other_end(arg);
    } else if (parameter.type == integer) {
      arg = near(arg, size());
    } else if (parameter.type == integers && arg.kind == Arg::Kind::list) {
      move_list(arg.items, parameter);
    } else if (parameter.type == boolean) {
      arg = arg != Arg(true);
    } else if (parameter.type == real) {
      arg = d_.one_of({0.0, 0.5, 1.0, 2.0, -1.0, 0.25, 1.5, 3.0});
    } else if (parameter.type == scalar || (parameter.type == tensor && is_number(arg))) {
      arg = number();
    } else if (parameter.type == tensor || parameter.type == tensors) {
      move_operand(arg, parameter);
    } else if (parameter.type == string || parameter.type == dtype) {
      arg = any_argument(parameter, schema_, d_, first_);
    }
  }

 private:
  static bool is_number(const Arg& arg) {
    return arg.kind == Arg::Kind::integer || arg.kind == Arg::Kind::real;
  }

  int64_t size() {
    return first_.rank() == 0 ? 1 : first_.extent(dim_ ? *dim_ : d_.axis(first_))[0];
  }

  int64_t near(const Arg& arg, int64_t n) {
    const int64_t own = arg.kind == Arg::Kind::integer ? arg.integer : 1;
    if (!others_.empty() && d_.chance(10)) return d_.one_of(others_);
    return d_.one_of<int64_t>({own + 1, own - 1, own + 2, -own, 0, 1, 2, 3, -1, -2, n - 1, n, n + 1,
                               1 - n, -n, -n - 1, 2 * n + 1});
  }

  Arg number() {
    if (d_.chance(8)) return std::numeric_limits<double>::infinity() * d_.one_of({1, -1});
    return is_differentiable(first_.dtype) && d_.flag()
               ? d_.one_of<Arg>({0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 2.5, -1.5, 0.25, 0.1, -0.3})
               : d_.one_of<Arg>({0, 1, -1, 2, -2, 3, -3, 4, 5, 7});
  }

  void count_from_other_end(Arg& arg) {
    if (arg.kind == Arg::Kind::integer) arg.integer += (arg.integer < 0 ? 1 : -1) * first_.rank();
    for (Arg& item : arg.items) {
      if (arg.kind == Arg::Kind::list && d_.flag()) count_from_other_end(item);
    }
  }

  // The items of a list mostly go with the last dimensions.
  void move_list(Args& items, const Parameter& parameter) {
    if (items.empty()) return;
    if (parameter.length > 1 && d_.chance(20)) return items.resize(d_.flag() ? 1 : 0);
    const int64_t place = d_.between(0, std::ssize(items) - 1);
    const int64_t dim = place - std::ssize(items);
    items[place] = near(items[place], dim >= -first_.rank() ? first_.extent(dim)[0] : size());
    if (d_.chance(25)) std::ranges::fill(items, Arg(items[place]));
  }

  void move_operand(Arg& arg, const Parameter& parameter) {
    if (parameter.is_written) return;
    // Most that may be left out have a number for each channel or class.
    if (arg.kind == Arg::Kind::none && parameter.type == Parameter::Type::tensor &&
        first_.rank() > 1) {
      arg = d_.new_constant({first_.extent(1)}, first_.dtype, /*positive=*/true);
      return;
    }
    if (arg.kind == Arg::Kind::list && !arg.items.empty()) {
      Arg& item = arg.items[d_.between(0, std::ssize(arg.items) - 1)];
      if (!d_.chance(25)) return move_operand(item, parameter);
      return arg.items.push_back(Arg(item));
    }
    const Value* found = arg.kind == Arg::Kind::tensor ? d_.draft().value_named(arg.text) : nullptr;
    if (found == nullptr || found->is_given) return;
    const Value x = *found;
    const auto& inputs = d_.draft().program().inputs;
    const auto input = std::ranges::find(inputs, x.name, &Input::name);
    if (input != inputs.end() && input->below) {
      // Indices that count from the end are still as distinct as they were.
      const int64_t bound = evaluate(*input->below, d_.draft().program().bindings[0]);
      arg = d_.call("sub.Scalar", {x, d_.between(1, bound)});
    } else if (x.name != first_.name && !d_.writes() && d_.chance(40)) {
      arg = x.shape == first_.shape && d_.flag() ? Arg(first_) : number();
    } else if (x.dtype != DType::boolean && !d_.writes() && d_.chance(20)) {
      // A rule may take another way for an operand that is in no buffer.
      arg = d_.call(x.positive ? "abs" : "neg", {x});
    }
  }

  const Schema& schema_;
  Draw& d_;
  const Value first_;
  std::optional<int64_t> dim_;
  Ints others_;
};

std::string kind_of_integer(int64_t number, const Value* first) {
  if (std::abs(number) <= 2 || first == nullptr || first->rank() == 0)
    return std::to_string(std::clamp<int64_t>(number, -3, 3));
  const auto is_it = [&](const Extent& x) { return x[0] == std::abs(number); };
  const auto is_larger = [&](const Extent& x) { return x[0] > std::abs(number); };
  const char* size = std::ranges::any_of(first->shape, is_it)       ? "a size"
                     : std::ranges::any_of(first->shape, is_larger) ? "within"
                                                                    : "past";
  return (number < 0 ? "-" : "") + std::string(size);
}

std::string kind_of_dtype(DType dtype) {
  const bool is_half = dtype == DType::float16 || dtype == DType::bfloat16;
  return is_half ? "half" : std::string(name_of(dtype));
}

void add_kinds(std::set<std::string>& kinds, const Arg& arg, const Value* first,
               const Draft& draft) {
  const Value* x = arg.kind == Arg::Kind::tensor ? draft.value_named(arg.text) : nullptr;
  if (x != nullptr && x != first && first != nullptr) {
    kinds.insert(x->dtype == first->dtype ? "the same dtype" : kind_of_dtype(x->dtype));
    kinds.insert(x->shape == first->shape ? "the same sizes"
                 : x->rank() == 0         ? "0-d"
                                          : "other sizes");
  } else if (x != nullptr) {
    kinds.insert(kind_of_dtype(x->dtype));
  } else if (arg.kind == Arg::Kind::integer) {
    kinds.insert(kind_of_integer(arg.integer, first));
  } else if (arg.kind == Arg::Kind::list) {
    const bool are_equal =
        std::ranges::adjacent_find(arg.items, std::not_equal_to()) == arg.items.end();
    kinds.insert(arg.items.size() < 2 ? to_text(Arg(arg.items.size())) + " items"
                 : are_equal          ? "equal items"
                                      : "unequal items");
    for (const Arg& item : arg.items) add_kinds(kinds, item, first, draft);
  } else {
    kinds.insert(arg.items.empty() && !arg.names_a_value() ? to_text(arg) : "computed");
  }
}

}  // namespace

Args at_boundaries(Args args, const Schema& schema, Draw& d) {
  const std::vector<std::string> operands = Call{.args = args}.operands();
  const Value* first = operands.empty() ? nullptr : d.draft().value_named(operands[0]);
  if (schema.is_random || schema.is_custom || args.empty()) return args;
  BoundaryDrawer drawer(args, schema, d, first != nullptr ? *first : Value{.shape = {4}});
  // The more arguments are moved at once, the likelier eager is to refuse them.
  const int percent = std::clamp<int>(150 / static_cast<int>(args.size()), 20, 45);
  for (size_t position = 0; position < args.size(); ++position) {
    const Parameter* parameter = parameter_for(args[position], position, schema);
    if (parameter != nullptr && may_be_drawn(*parameter) && !kUnchecked.contains(parameter->name) &&
        d.chance(percent))
      drawer.move(args[position].without_keyword(), *parameter);
  }
  return args;
}

std::vector<std::string> kinds_of_arguments(const Call& call, const Draft& draft) {
  const Schema* schema = schema_of(call.op);
  const std::vector<std::string> operands = call.operands();
  const Value* first = operands.empty() ? nullptr : draft.value_named(operands[0]);
  std::vector<std::string> all;
  // Rank and layout matter little to a pointwise operator's rule.
  if (first != nullptr && !has_trait(call.op, OpTrait::pointwise)) {
    all.push_back("rank " + std::to_string(first->rank()));
    all.emplace_back(first->layout == LayoutClass::contiguous ? "contiguous" : "strided");
  }
  if (schema == nullptr) return all;
  std::map<const Parameter*, Arg> given;
  for (size_t position = 0; position < call.args.size(); ++position) {
    Arg arg = call.args[position];
    given[parameter_for(arg, position, *schema)] = arg.without_keyword();
  }
  std::set<std::string> earlier;
  for (const Parameter& parameter : schema->parameters) {
    std::set<std::string> kinds;
    const auto arg = given.find(&parameter);
    if (arg == given.end()) {
      kinds = {"left out"};
    } else {
      add_kinds(kinds, arg->second, first, draft);
      if (!earlier.insert(to_text(arg->second)).second) kinds.insert("as another");
    }
    for (const std::string& kind : kinds) all.push_back(parameter.name + " " + kind);
  }
  return all;
}

}  // namespace stridefuzz
