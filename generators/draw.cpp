#include "generators/draw.h"

#include <algorithm>

namespace stridefuzz {
namespace {

bool broadcasts_with(const Shape& left, const Shape& right) {
  for (auto l = left.rbegin(), r = right.rbegin(); l != left.rend() && r != right.rend();
       ++l, ++r) {
    if (*l != *r && *l != 1 && *r != 1) return false;
  }
  return true;
}

}  // namespace

Draw::Draw(Choices& choices, Evaluator& evaluator, const Policy& policy)
    : Dice(choices),
      evaluator_(evaluator),
      policy_(policy),
      usual_dtype_(dtype()),
      trains_(chance(policy.backward_percent)) {
  evaluator_.reset();
  program_.bindings.resize(chance(policy.third_binding_percent) ? 3 : 2);
}

std::optional<Value> Draw::earlier_value(int percent,
                                         const std::function<bool(const Value&)>& fits) {
  std::vector<const Value*> latest_first;
  for (auto value = values_.rbegin(); value != values_.rend(); ++value) {
    if (fits(*value)) latest_first.push_back(&*value);
  }
  if (latest_first.empty() || chance(100 - percent)) return std::nullopt;
  // Mostly the latest, because a wrong stride needs a consumer to do harm.
  return chance(35) ? *one_of(latest_first) : *latest_first.front();
}

Value Draw::tensor(const Want& want) {
  const auto earlier = earlier_value(policy_.reuse_percent, [&](const Value& x) {
    return x.rank() >= want.min_rank && x.rank() <= want.max_rank &&
           (!want.floating || is_floating(x.dtype)) && (!want.non_empty || !x.is_empty()) &&
           (!want.positive || x.positive) && (!want.writable || x.writable);
  });
  if (earlier) return *earlier;

  Shape shape(std::clamp(weighted(policy_.ranks), want.min_rank, want.max_rank));
  for (Extent& size : shape) {
    size = extent();
    const bool too_large = numel(shape).max() > policy_.max_elements / 4;
    if (too_large || (want.non_empty && size.min() == 0)) size = 2;
  }
  const bool usual_fits = !want.floating || is_floating(usual_dtype_);
  const DType dtype = usual_fits ? usual_dtype_ : DType::float32;
  if (!want.writable) return new_input(shape, dtype, want.positive);
  Arrangement layout = arrangement(std::ssize(shape));
  std::ranges::replace(layout.step, 0, 1);
  return add_input({.dtype = dtype, .layout = normalised(layout)}, shape);
}

Value Draw::tensor(const Shape& shape, DType dtype) {
  const auto earlier =
      earlier_value(30, [&](const Value& x) { return x.shape == shape && x.dtype == dtype; });
  return earlier ? *earlier : new_input(shape, dtype);
}

Value Draw::broadcastable_with(const Value& x, DType dtype) {
  const auto earlier = earlier_value(40, [&](const Value& other) {
    return other.name != x.name && other.dtype == dtype && broadcasts_with(x.shape, other.shape);
  });
  if (earlier) return *earlier;
  Shape shape(x.shape.begin() + (chance(25) ? between(0, x.rank()) : 0), x.shape.end());
  for (Extent& size : shape) {
    if (chance(20)) size = size == 1 ? extent() : 1;
  }
  return new_input(shape, dtype);
}

Value Draw::new_input(const Shape& shape, DType dtype, bool positive) {
  const bool requires_grad = trains_ && is_differentiable(dtype) && !chance(15);
  return add_input({.dtype = dtype,
                    .layout = arrangement(std::ssize(shape)),
                    .positive = positive,
                    .requires_grad = requires_grad},
                   shape);
}

Value Draw::new_constant(const Shape& shape, DType dtype, bool positive) {
  return add_input({.dtype = dtype, .layout = arrangement(std::ssize(shape)), .positive = positive},
                   shape);
}

Value Draw::new_indices(const Shape& shape, const Extent& bound) {
  const Size below = size_of(bound.min() > 0 ? bound : 1);
  return add_input(
      {.dtype = DType::int64, .layout = arrangement(std::ssize(shape)), .below = below}, shape);
}

Value Draw::add_input(Input input, const Shape& shape) {
  input.name = "x" + std::to_string(names_given_++);
  for (const Extent& extent : shape) input.sizes.push_back(size_of(extent));
  program_.inputs.push_back(std::move(input));
  return values_.emplace_back(evaluator_.define_last_input(program_));
}

Size Draw::size_of(const Extent& extent) {
  Ints values;
  for (size_t i = 0; i < program_.bindings.size(); ++i) values.push_back(extent[i]);
  return program_.size_with_values(values);
}

Extent Draw::extent() {
  if (chance(policy_.empty_percent)) return 0;
  if (chance(policy_.size_one_percent)) return 1;
  if (!symbols_.empty() && chance(15)) return one_of(symbols_);
  const int64_t first = between(2, policy_.max_size);
  if (!symbols_.empty() && chance(55)) return first;
  Extent symbol(first);
  const int64_t span = policy_.max_size - 1;
  for (size_t i = 1; i < program_.bindings.size(); ++i) {
    symbol.set(i, 2 + (first - 2 + between(1, span - 1)) % span);
  }
  return symbols_.emplace_back(symbol);
}

int64_t Draw::axis(const Value& x) {
  const int64_t dim = between(0, x.rank() - 1);
  return chance(20) ? dim - x.rank() : dim;
}

Ints Draw::axes(const Value& x) {
  Ints dims = permutation(x.rank());
  dims.resize(std::min(x.rank(), chance(40) ? between(1, x.rank()) : 1));
  return dims;
}

Arg Draw::scalar(const Value& x) {
  return is_floating(x.dtype) ? one_of<Arg>({2, 1, -1, 0.5, -1.5, 3.0}) : one_of<Arg>({2, 1, 3});
}

Arg Draw::memory_format(const Value& x) {
  const std::string channels_last = memory_format_of(channels_last_order(x.rank()));
  return Arg::constant(!channels_last.empty() && chance(60) ? channels_last : "contiguous_format");
}

Arrangement Draw::arrangement(int64_t rank) {
  return Dice::arrangement(rank, weighted(policy_.layouts));
}

bool Draw::try_call(const std::string& op, Args args) {
  program_.calls.push_back({{"v" + std::to_string(names_given_++)}, op, std::move(args)});
  const auto results = evaluator_.run_last_call(program_, policy_.max_elements);
  if (!results) {
    program_.calls.pop_back();
    program_.inputs.resize(program_.inputs.size() - (values_.size() - settled_values_));
    values_.resize(settled_values_);
    return false;
  }
  program_.calls.back().results = results->names;
  program_.calls.back().unpacks = results->unpacks;
  // The first result is the main one, so it goes last, where the next call is likeliest to take it.
  values_.insert(values_.end(), results->tensors.rbegin(), results->tensors.rend());
  settled_values_ = values_.size();
  return true;
}

}  // namespace stridefuzz
