#include "generators/arguments.h"

#include "generators/holes.h"

namespace stridefuzz {
namespace {

using Type = Parameter::Type;
using Words = std::set<std::string_view>;

// With these a caller gives up a defined result, or asks for what a program cannot hold.
const Words kLeftAlone{"assume_unique", "hermitian", "implicit",    "non_blocking", "pin_memory",
                       "sorted",        "sparse",    "sparse_grad", "sorter",       "driver",
                       "scales",        "scales_d",  "scales_h",    "scales_w"};
const Words kDimensions{"dim",         "dims",      "dim0",   "dim1",      "dim2",
                        "axis",        "axis0",     "axis1",  "dimension", "source",
                        "destination", "start_dim", "end_dim"};
const Words kMasks{"mask", "condition"};
const Words kIndices{"index", "indices"};
const Words kPaddings{"pad", "padding", "output_padding"};
const Words kWholeSizes{"size", "sizes", "shape"};

const std::map<std::string_view, std::vector<const char*>> kStrings{
    {"UPLO", {"L", "U"}},
    {"approximate", {"none", "tanh"}},
    {"equation",
     {"...i,...i->...", "...ij,...kj->...ik", "...i,...j->...ij", "i...->...", "...ij->...ji"}},
    {"indexing", {"ij", "xy"}},
    {"interpolation", {"linear", "lower", "higher", "midpoint"}},
    {"mode", {"constant", "reflect", "replicate", "circular", "reduced", "complete"}},
    {"norm", {"forward", "backward", "ortho"}},
    {"ord", {"fro", "nuc"}},
    {"p", {"fro", "nuc"}},
    {"pad_mode", {"reflect", "constant"}},
    {"padding", {"same", "valid"}},
    {"padding_side", {"right", "left"}},
    {"reduce", {"sum", "prod", "mean", "amax", "amin", "add", "multiply"}},
    {"rounding_mode", {"floor", "trunc"}},
    {"side", {"left", "right"}}};

// Draws the arguments of one call, in order.
class ArgumentDrawer {
 public:
  ArgumentDrawer(const Schema& schema, Draw& d, std::optional<Value> first = {})
      : schema_(schema), d_(d), first_(std::move(first)) {}

  Arg draw(const Parameter& parameter) {
    if (parameter.is_optional && (!may_be_drawn(parameter) || d_.chance(25))) return {};
    switch (parameter.type) {
      case Type::tensor: return tensor(parameter);
      case Type::tensors: return tensors(parameter);
      case Type::integer: return integer(parameter);
      case Type::integers: return integers(parameter);
      case Type::real: return real();
      case Type::reals: return Arg::list(Args(spatial_dims(), d_.one_of({2.0, 1.5, 0.5})));
      case Type::boolean: return d_.flag();
      case Type::scalar: return scalar();
      case Type::scalars: return several(count_, [&] { return scalar(); });
      case Type::dtype: return d_.dtype();
      case Type::memory_format: return d_.memory_format(like());
      case Type::device: return Arg::device(like().name);
      case Type::string:
        if (!parameter.choices.empty()) return Arg::string(d_.one_of(parameter.choices));
        if (!kStrings.contains(parameter.name)) break;
        return Arg::string(d_.one_of(kStrings.at(parameter.name)));
      case Type::other: break;
    }
    throw DeadEnd();
  }

  // Of another dtype, or without dimensions, so that it takes part in type promotion.
  Arg other_operand(const Value& x) {
    const Shape shape = d_.chance(30) ? Shape{} : x.shape;
    const DType dtype = d_.dtype();
    return d_.new_input(shape, dtype, x.positive);
  }

 private:
  template <typename DrawItem>
  static Arg several(int64_t count, const DrawItem& draw_item) {
    Args items;
    while (std::ssize(items) < count) items.push_back(draw_item());
    return Arg::list(items);
  }

  const Value& like() {
    if (!first_) first_ = d_.tensor();
    return *first_;
  }

  int64_t spatial_dims() { return std::max<int64_t>(1, like().rank() - 2); }

  // A list with a length, such as a kernel's sizes, says how many dimensions an image has.
  Value first_tensor() {
    const int64_t length = std::ranges::max(schema_.parameters, {}, &Parameter::length).length;
    Want want{.floating = !d_.chance(30), .non_empty = !d_.chance(10)};
    want.positive = d_.chance(20);
    if (!want.floating) (d_.flag() ? want.integral : want.complex) = d_.flag();
    want.min_rank = want.max_rank = length > 1 && !d_.chance(30) ? std::min<int64_t>(length + 2, 5)
                                                                 : d_.one_of({2, 2, 1, 3, 4, 0});
    Value x = d_.tensor(want);
    if (x.rank() < 2 || d_.writes() || !d_.chance(20)) return x;
    Shape square = x.shape;
    square.back() = x.extent(-2);
    return d_.new_input(square, x.dtype, want.positive);
  }

  // Nothing is known of a custom operator's operands, but their sizes mostly repeat each other.
  Value unknown_operand(const Value& x) {
    Shape shape(d_.between(1, std::max<int64_t>(2, x.rank())));
    for (Extent& size : shape) {
      size = x.rank() > 0 && d_.chance(65) ? x.extent(d_.axis(x)) : Extent(d_.between(1, 5));
    }
    if (d_.chance(20) && x.rank() > 0)
      return d_.new_indices(shape, std::ranges::min(x.shape, {}, &Extent::min).min());
    return d_.new_input(shape,
                        d_.chance(80) ? x.dtype : d_.one_of({DType::float32, DType::boolean}),
                        d_.chance(30));
  }

  Value custom_target() {
    const bool is_like_first = first_ && d_.chance(85);
    const Shape shape = is_like_first ? first_->shape : d_.shape({});
    Value target = d_.guarded_target(shape, first_ ? first_->dtype : d_.dtype());
    if (!first_) first_ = target;
    d_.keep_operands_out_of(target);
    return target;
  }

  Arg tensor(const Parameter& parameter) {
    if (schema_.is_custom && parameter.is_written && (first_ || d_.chance(75)))
      return custom_target();
    if (schema_.is_custom && first_ && d_.chance(30)) return unknown_operand(Value(*first_));
    if (parameter.is_written) d_.write_to_next();
    if (!first_ && !kMasks.contains(parameter.name)) return *(first_ = first_tensor());
    const Value x = like();
    if (kMasks.contains(parameter.name)) return d_.broadcastable_with(x, DType::boolean);
    if (kIndices.contains(parameter.name)) return index(x);
    // Class labels.
    if (parameter.name == "target" && x.rank() > 1 && d_.chance(40)) {
      Shape labels = x.shape;
      labels.erase(labels.begin() + 1);
      return d_.new_indices(labels, x.extent(1));
    }
    if (part_ && d_.chance(80)) return d_.tensor(*part_, x.dtype);
    if (d_.chance(15)) return other_operand(x);
    if (x.rank() > 1 && d_.chance(10)) return d_.new_input({x.extent(1)}, x.dtype);
    const Arg guessed = d_.flag() ? d_.tensor(x.shape, x.dtype) : guess(d_, Hole::tensor, x);
    return guessed.kind == Arg::Kind::tensor ? guessed : d_.new_input({}, x.dtype);
  }

  Value index(const Value& x) {
    if (x.rank() == 0) throw DeadEnd();
    const int64_t dim = (dim_.value_or(0) + x.rank()) % x.rank();
    part_ = x.shape;
    part_->at(dim) = d_.between(1, std::min<int64_t>(x.extent(dim).min(), 3));
    return d_.flag() ? d_.new_distinct_indices({part_->at(dim)}, 0, x.extent(dim))
                     : d_.new_distinct_indices(*part_, dim, x.extent(dim));
  }

  // Lists go together element by element, as those of a foreach operator do.
  Arg tensors(const Parameter& parameter) {
    if (!list_.empty()) {
      auto next = list_.begin();
      return several(count_, [&]() -> Arg {
        const Value& x = *next++;
        return d_.chance(15) ? other_operand(x) : Arg(d_.tensor(x.shape, x.dtype));
      });
    }
    if (parameter.is_written) d_.write_to_next();
    list_ = {*(first_ = first_tensor())};
    for (count_ = d_.between(1, 3); std::ssize(list_) < count_;) {
      const Shape shape = d_.chance(70) ? first_->shape : d_.shape({});
      list_.push_back(parameter.is_written ? d_.new_target(shape, first_->dtype)
                                           : d_.tensor(shape, first_->dtype));
    }
    return Arg::list({list_.begin(), list_.end()});
  }

  Arg integer(const Parameter& parameter) {
    if (is_dimension(parameter)) return *(dim_ = d_.axis(like()));
    if (parameter.name == "reduction") return d_.between(0, 2);  // Kernels do not check it.
    if (schema_.is_custom && first_ && d_.chance(15)) return d_.axis(*first_);
    if (first_ && first_->rank() > 0 && d_.chance(10)) return first_->size(d_.axis(*first_));
    // One that ATen requires is mostly a count, and few of its kernels check that for its sign.
    const bool may_be_negative = parameter.has_default || schema_.is_custom;
    return d_.one_of({1, 2, 0, 1, 2, 3, may_be_negative ? -1 : 4});
  }

  Arg integers(const Parameter& parameter) {
    if (is_dimension(parameter)) {
      Ints dims = d_.chance(10) ? Ints{} : d_.axes(like());
      for (int64_t& dim : dims) dim -= d_.chance(30) ? like().rank() : 0;
      return dims;
    }
    const bool is_padding = kPaddings.contains(parameter.name);
    const int64_t length = parameter.length > 0 ? parameter.length
                           : is_padding ? d_.one_of({2, 2 * static_cast<int>(spatial_dims()), 1})
                                        : 0;
    if (is_padding) return d_.several(length, 0, d_.one_of({1, 0, 2, 20}));
    if (length > 0) return d_.several(length, 1, d_.between(1, 3));
    if (kWholeSizes.contains(parameter.name) && d_.flag()) return Arg::list(like().sizes());
    return d_.flag() ? guess(d_, Hole::integers, like()) : Arg(d_.several(d_.between(1, 3), 1, 3));
  }

  Arg real() { return d_.one_of({0.5, 1.0, 2.0, 0.1, 0.0, 3.0}); }

  Arg scalar() {
    const bool takes_fractions = !first_ || is_differentiable(first_->dtype) || d_.chance(20);
    return takes_fractions && d_.flag() ? d_.one_of({0.5, -1.5, 2.0, 1.0, 0.0, -0.0})
                                        : d_.one_of<Arg>({2, 0, 1, -1, 3});
  }

  const Schema& schema_;
  Draw& d_;
  std::optional<Value> first_;
  std::optional<int64_t> dim_;
  std::optional<Shape> part_;  // What an index selects.
  std::vector<Value> list_;
  int64_t count_ = 1;
};

void add_optional_arguments(Args& args, const Schema& schema, ArgumentDrawer& drawer, Draw& d) {
  std::set<const Parameter*> given;
  for (size_t position = 0; position < args.size(); ++position)
    given.insert(parameter_for(args[position], position, schema));
  for (const Parameter& parameter : schema.parameters) {
    if (given.contains(&parameter) || !may_be_drawn(parameter) || parameter.type == Type::device ||
        !d.flag())
      continue;
    args.push_back(Arg::keyword(parameter.name, drawer.draw(parameter)));
  }
}

}  // namespace

bool may_be_drawn(const Parameter& parameter) {
  return parameter.type != Type::other && !kLeftAlone.contains(parameter.name);
}

bool is_dimension(const Parameter& parameter) { return kDimensions.contains(parameter.name); }

const Parameter* parameter_for(const Arg& arg, size_t position, const Schema& schema) {
  if (arg.kind != Arg::Kind::keyword)
    return position < schema.parameters.size() ? &schema.parameters[position] : nullptr;
  const auto found = std::ranges::find(schema.parameters, arg.text, &Parameter::name);
  return found == schema.parameters.end() ? nullptr : &*found;
}

Arg any_argument(const Parameter& parameter, const Schema& schema, Draw& d, const Value& first) {
  return ArgumentDrawer(schema, d, first).draw(parameter);
}

Args arguments_from(const Schema& schema, Draw& d) {
  ArgumentDrawer drawer(schema, d);
  const bool has_operand = std::ranges::any_of(schema.parameters, [](const Parameter& x) {
    return x.type == Type::tensor || x.type == Type::tensors;
  });
  Args args;
  bool has_gap = false;
  for (Parameter parameter : schema.parameters) {
    // Without an operand, nothing else would put the result on the program's device.
    const bool is_needed = parameter.type == Type::device ? !has_operand : d.chance(35);
    if (parameter.has_default && (!may_be_drawn(parameter) || !is_needed)) {
      has_gap = true;
      continue;
    }
    parameter.is_optional = parameter.is_optional && parameter.type != Type::device;
    const Arg arg = drawer.draw(parameter);
    // Python has no keyword by this name.
    if (has_gap && parameter.name == "from") continue;
    args.push_back(has_gap || parameter.is_keyword ? Arg::keyword(parameter.name, arg) : arg);
  }
  return args;
}

Args varied(Args args, const Schema& schema, Draw& d) {
  const std::vector<std::string> operands = Call{.args = args}.operands();
  const Value* first = operands.empty() ? nullptr : d.draft().value_named(operands[0]);
  if (first == nullptr || schema.is_random || !schema.obstacle.empty()) return args;
  ArgumentDrawer drawer(schema, d, *first);
  for (size_t position = 0; position < args.size(); ++position) {
    const Parameter* parameter = parameter_for(args[position], position, schema);
    if (parameter == nullptr) continue;
    Arg& arg = args[position].without_keyword();
    const Value* x = arg.kind == Arg::Kind::tensor ? d.draft().value_named(arg.text) : nullptr;
    const bool is_data = x != nullptr && !x->is_given && position > 0 && !parameter->is_written &&
                         (is_differentiable(x->dtype) || x->dtype == first->dtype) &&
                         !kIndices.contains(parameter->name);
    const bool is_setting = parameter->type == Type::boolean || parameter->type == Type::real ||
                            parameter->type == Type::string;
    const bool is_free = parameter->type == Type::scalar || (schema.is_custom && is_setting) ||
                         kPaddings.contains(parameter->name) ||
                         (parameter->type == Type::integers && parameter->name == "dim");
    if (is_data && d.flag()) {
      arg = drawer.other_operand(Value(*x));
      first = d.draft().value_named(operands[0]);  // The values have moved.
    } else if (is_free && d.chance(40)) {
      arg = drawer.draw(*parameter);
    }
  }
  add_optional_arguments(args, schema, drawer, d);
  return args;
}

Args with_optional_arguments(Args args, const Schema& schema, Draw& d) {
  const std::vector<std::string> operands = Call{.args = args}.operands();
  const Value* first = operands.empty() ? nullptr : d.draft().value_named(operands[0]);
  if (first == nullptr || schema.is_random || !schema.obstacle.empty()) return args;
  ArgumentDrawer drawer(schema, d, *first);
  add_optional_arguments(args, schema, drawer, d);
  return args;
}

}  // namespace stridefuzz
