#include "generators/draw.h"

#include <algorithm>

#include "generators/op_table.h"
#include "generators/schemas.h"
#include "generators/special_values.h"
#include "program/operators.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

constexpr int kMarkedCallPercent = 35;
// Any call may have these.
constexpr std::array kChanceMarks{&Marks::after_break, &Marks::no_grad, &Marks::autocast};

bool broadcasts_with(const Shape& left, const Shape& right) {
  for (auto l = left.rbegin(), r = right.rbegin(); l != left.rend() && r != right.rend();
       ++l, ++r) {
    if (*l != *r && *l != 1 && *r != 1) return false;
  }
  return true;
}

bool has_dtype_for(DType dtype, const Want& want) {
  return (!want.floating || is_floating(dtype)) && (!want.complex || is_complex(dtype)) &&
         (!want.integral || !is_differentiable(dtype));
}

bool fits(const Value& x, const Want& want) {
  return x.rank() >= want.min_rank && x.rank() <= want.max_rank && has_dtype_for(x.dtype, want) &&
         (!want.non_empty || !x.is_empty()) && (!want.positive || x.positive) && !want.fresh;
}

// A block is a function without effects, whose sizes are known when it is traced.
bool suits_a_block(const Call& call) {
  const Schema* schema = schema_of(call.op);
  return !may_write(call) && !observes_layout(call.op) && (schema == nullptr || !schema->is_random);
}

std::vector<Binding> or_drawn(std::vector<Binding> bindings, Dice& dice, const Policy& policy) {
  if (bindings.empty()) bindings.resize(dice.chance(policy.third_binding_percent) ? 3 : 2);
  return bindings;
}

}  // namespace

Draw::Draw(Choices& choices, Evaluator& evaluator, const Policy& policy,
           std::vector<Binding> bindings)
    : Dice(choices),
      policy_(policy),
      draft_(evaluator, or_drawn(std::move(bindings), *this, policy), policy),
      usual_dtype_(dtype()),
      trains_(chance(policy.backward_percent)),
      has_fixed_sizes_(!policy.native_only && chance(2 * policy.alias_percent)) {
  for (const auto mark : kChanceMarks) usable_marks_.*mark = chance(policy.marks_percent);
  usable_marks_.no_grad = usable_marks_.no_grad && trains_;
  if (policy.native_only) usable_marks_.autocast = usable_marks_.after_break = false;
  if (policy.variety.special_values > 0) draft_.build_on_extremes();
}

bool hold_at_most(int64_t most, const std::vector<Input>& inputs,
                  const std::vector<Binding>& bindings) {
  return std::ranges::all_of(bindings, [&](const Binding& binding) {
    int64_t left = most;
    return std::ranges::all_of(inputs, [&](const Input& x) {
      left -= std::max(storage_size(x, binding), geometry_of(x.sizes, x.layout, binding).numel());
      return left >= 0;
    });
  });
}

Value Draw::add_input(Input input) {
  if (!input.below && input.shares.empty() && !input.number && input.among.empty() &&
      sometimes(variety().special_values)) {
    input.among = special_values(*this, input.dtype, std::exchange(input.positive, false));
  }
  std::vector<Input> inputs = draft_.program().inputs;
  inputs.push_back(input);
  const int64_t most = kMaxInputElements / (variety().large_size > 0 ? 4 : 1);
  if (!hold_at_most(most, inputs, draft_.program().bindings)) throw DeadEnd();
  return draft_.add_input(std::move(input));
}

std::optional<Value> Draw::earlier_value(int percent,
                                         const std::function<bool(const Value&)>& fits) {
  std::vector<const Value*> latest_first;
  for (auto value = draft_.values().rbegin(); value != draft_.values().rend(); ++value) {
    if (value->usable && value->storage != written_storage_ && fits(*value)) {
      latest_first.push_back(&*value);
    }
  }
  if (latest_first.empty() || chance(100 - percent)) return std::nullopt;
  // Mostly the latest, because a wrong stride needs a consumer to do harm.
  return chance(35) ? *one_of(latest_first) : *latest_first.front();
}

// A window on an earlier input, whose place there may change from one binding to the next.
std::optional<Value> Draw::alias_of_input(const std::function<bool(const Value&)>& fits) {
  if (policy_.native_only || !policy_.support.strided_inputs || draft_.program().inputs.empty() ||
      !chance(policy_.alias_percent)) {
    return std::nullopt;
  }
  const Input owner = one_of(draft_.program().inputs);
  const Value whole = *draft_.value_named(owner.name);
  if (!whole.usable || whole.storage != owner.name || whole.storage == written_storage_ ||
      owner.requires_grad || owner.conj || owner.neg || owner.below || whole.rank() == 0 ||
      whole.is_empty() || !fits(whole)) {
    return std::nullopt;
  }
  const int64_t dim = between(0, whole.rank() - 1);
  Shape shape = whole.shape;
  shape[dim] = between(1, shape[dim].min());
  Shape strides(shape.size());
  Extent offset;
  for (size_t i = 0; i < draft_.program().bindings.size(); ++i) {
    const Geometry geometry = geometry_of(owner.sizes, owner.layout, draft_.program().bindings[i]);
    for (size_t k = 0; k < strides.size(); ++k) strides[k].set(i, geometry.strides[k]);
    const int64_t start = between(0, geometry.sizes[dim] - shape[dim][i]);
    offset.set(i, geometry.offset + start * geometry.strides[dim]);
  }
  return add_input({.dtype = owner.dtype,
                    .sizes = draft_.sizes_of(shape),
                    .layout = ExplicitStrides{draft_.sizes_of(strides), draft_.size_of(offset)},
                    .shares = owner.name});
}

Value Draw::tensor(const Want& want) {
  if (const auto may_overlap = std::exchange(next_is_written_, std::nullopt)) {
    Value written = target(want, *may_overlap);
    written_storage_ = written.storage;
    return written;
  }
  const auto is_fit = [&](const Value& x) { return fits(x, want); };
  if (auto alias = alias_of_input(is_fit)) return *alias;
  if (auto earlier = earlier_value(policy_.reuse_percent, is_fit)) return *earlier;
  return new_input(shape(want), dtype_for(want), want.positive);
}

// Often a view that is taken for the purpose, since that is how PyTorch writes to a part.
Value Draw::target(const Want& want, bool may_overlap) {
  const auto is_fit = [&](const Value& x) {
    return x.writable && (may_overlap || !x.overlaps) && fits(x, want);
  };
  if (!want.fresh && policy_.view_percent > 0 && chance(may_overlap ? 60 : 40)) {
    const OpDef& view = one_of(views().ops);
    if (!allows(policy_, view)) throw DeadEnd();
    write_to_next();
    Args args = view.draw(*this);
    written_storage_.clear();
    Value part = call(view.name, std::move(args));
    if (!part.usable || !is_fit(part)) throw DeadEnd();
    return part;
  }
  if (auto earlier = earlier_value(policy_.reuse_percent - 15, is_fit)) return *earlier;
  return new_target(shape(want), dtype_for(want), want.positive);
}

Value Draw::new_target(const Shape& shape, DType dtype, bool positive) {
  Arrangement layout = arrangement(std::ssize(shape));
  std::ranges::replace(layout.step, 0, 1);
  return add_input({.dtype = dtype,
                    .sizes = draft_.sizes_of(shape),
                    .layout = normalised(layout),
                    .positive = positive});
}

Value Draw::guarded_target(const Shape& shape, DType dtype) {
  if (shape.empty()) return call("select.int", {new_target({3}, dtype), 0, 1});
  Shape wider = shape;
  const int64_t dim = flag() ? 0 : between(0, std::ssize(shape) - 1);
  for (size_t i = 0; i < Extent::kBindings; ++i) wider[dim].set(i, shape[dim][i] + 2);
  return call("slice.Tensor", {new_target(wider, dtype), dim, 1, -1});
}

Value Draw::out_like(const Value& result, const Args& args) {
  std::set<std::string> read;
  for (const std::string& operand : Call{.args = args}.operands()) {
    read.insert(draft_.value_named(operand)->storage);
  }
  const auto earlier = earlier_value(40, [&](const Value& x) {
    return x.shape == result.shape && x.dtype == result.dtype && x.writable && !x.overlaps &&
           !x.requires_grad && !read.contains(x.storage);
  });
  if (earlier) return *earlier;
  if (!chance(20)) return new_target(result.shape, result.dtype, false);
  // One that has to be resized.
  Shape shape = result.shape;
  shape.insert(shape.begin(), flag() ? 1 : 0);
  return add_input({.dtype = result.dtype, .sizes = draft_.sizes_of(shape)});
}

Value Draw::roomy_out_like(const Value& result) {
  Arrangement layout = arrangement(result.rank());
  std::ranges::replace(layout.step, 0, 1);
  Input input{.dtype = result.dtype, .sizes = draft_.sizes_of(result.shape), .layout = layout};
  Shape strides(result.shape.size());
  int64_t storage = 0;
  for (size_t i = 0; i < draft_.program().bindings.size(); ++i) {
    const Geometry geometry = geometry_of(input.sizes, input.layout, draft_.program().bindings[i]);
    for (size_t k = 0; k < strides.size(); ++k) strides[k].set(i, geometry.strides[k]);
    storage = std::max(storage, geometry.storage_size() * (1 + geometry.numel()));
  }
  if (storage > kMaxInputElements / 16) throw DeadEnd();
  input.layout = ExplicitStrides{.strides = draft_.sizes_of(strides), .storage = storage};
  return add_input(input);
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
    if (chance(15)) size = size == 1 && !writes() ? extent() : 1;
  }
  return new_input(shape, dtype);
}

Value Draw::new_input(const Shape& shape, DType dtype, bool positive) {
  return new_input(shape, dtype, arrangement(std::ssize(shape)), positive);
}

Value Draw::new_input(const Shape& shape, DType dtype, const Arrangement& layout, bool positive) {
  const bool may_be_lazy = !positive && !policy_.native_only && is_differentiable(dtype);
  return add_input({.dtype = dtype,
                    .sizes = draft_.sizes_of(shape),
                    .layout = layout,
                    .positive = positive,
                    .requires_grad = trains_ && is_differentiable(dtype) && !chance(15),
                    .conj = may_be_lazy && is_complex(dtype) && chance(20),
                    .neg = may_be_lazy && is_complex(dtype) && chance(8)});
}

Value Draw::new_constant(const Shape& shape, DType dtype, bool positive) {
  return add_input({.dtype = dtype,
                    .sizes = draft_.sizes_of(shape),
                    .layout = arrangement(std::ssize(shape)),
                    .positive = positive});
}

Value Draw::new_indices(const Shape& shape, const Extent& bound) {
  if (bound.min() == 0) throw DeadEnd();
  return add_input({.dtype = DType::int64,
                    .sizes = draft_.sizes_of(shape),
                    .layout = arrangement(std::ssize(shape)),
                    .below = draft_.size_of(bound)});
}

Value Draw::new_distinct_indices(const Shape& shape, int64_t dim, const Extent& bound) {
  if (bound.min() == 0 || shape[dim].max() > bound.min()) throw DeadEnd();
  Arrangement along_dim{.step = Ints(shape.size(), 0)};
  along_dim.step[dim] = 1;
  return add_input({.dtype = DType::int64,
                    .sizes = draft_.sizes_of(shape),
                    .layout = normalised(along_dim),
                    .below = draft_.size_of(bound),
                    .distinct = true});
}

Shape Draw::shape(const Want& want) {
  Shape shape(std::clamp(weighted(policy_.ranks), want.min_rank, want.max_rank));
  for (Extent& size : shape) {
    size = extent();
    const bool too_large = numel(shape).max() > policy_.max_elements / 4;
    if (too_large || (want.non_empty && size.min() == 0)) size = 2;
  }
  return shape;
}

Extent Draw::extent() {
  if (chance(policy_.empty_percent)) return 0;
  if (chance(policy_.size_one_percent)) return 1;
  if (!symbols_.empty() && chance(15)) return one_of(symbols_);
  const bool is_large = !has_large_size_ && sometimes(variety().large_size);
  has_large_size_ = has_large_size_ || is_large;
  const bool is_wide = is_large || chance(policy_.wide_percent);
  const int64_t first = is_large  ? size_at_threshold(*this)
                        : is_wide ? one_of({8, 9, 16, 17, 24, 33, 65, 130})
                                  : between(2, policy_.max_size);
  if (has_fixed_sizes_ || (!symbols_.empty() && chance(55))) return first;
  Extent symbol(first);
  const int64_t span = policy_.max_size - 1;
  for (size_t i = 1; i < draft_.program().bindings.size(); ++i) {
    const int64_t shift = between(1, span - 1);
    const int64_t other = is_wide ? first + shift : 2 + (first - 2 + shift) % span;
    // Tracers specialise on these two sizes, and must notice when a later call has one.
    symbol.set(i, chance(policy_.empty_percent)          ? 0
                  : chance(policy_.size_one_percent / 2) ? 1
                                                         : other);
  }
  return symbols_.emplace_back(symbol);
}

DType Draw::dtype() {
  const DType drawn = weighted(policy_.dtypes);
  const bool is_lacking = (policy_.native_only && is_complex(drawn)) || lacks(attribute_of(drawn));
  const DType usual =
      policy_.support.takes(DType::float32) ? DType::float32 : *policy_.support.dtypes.begin();
  return is_lacking || !policy_.support.takes(drawn) ? usual : drawn;
}

DType Draw::dtype_for(const Want& want) const {
  if (has_dtype_for(usual_dtype_, want)) return usual_dtype_;
  const DType plainest = want.complex    ? DType::complex64
                         : want.integral ? DType::int64
                                         : DType::float32;
  if (policy_.support.takes(plainest)) return plainest;
  const std::set<DType>& others = policy_.support.dtypes;
  const auto other = std::ranges::find_if(others, [&](DType x) { return has_dtype_for(x, want); });
  return other == others.end() ? plainest : *other;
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
  if (sometimes(variety().special_values)) return special_scalar(*this, x.dtype);
  if (x.rank() > 0 && !x.is_empty() && chance(10)) {
    return Arg::size(x.name, between(0, x.rank() - 1));
  }
  return is_floating(x.dtype) ? one_of<Arg>({2, 1, -1, 0.5, -1.5, 3.0}) : one_of<Arg>({2, 1, 3});
}

Arg Draw::memory_format(const Value& x) {
  const std::string channels_last = memory_format_of(channels_last_order(x.rank()));
  return Arg::constant(!channels_last.empty() && chance(60) ? channels_last : "contiguous_format");
}

Arrangement Draw::arrangement(int64_t rank) {
  if (!policy_.support.strided_inputs) return {};
  const bool is_first = draft_.program().inputs.empty() && !policy_.first_layouts.empty();
  return Dice::arrangement(rank, weighted(is_first ? policy_.first_layouts : policy_.layouts));
}

Marks Draw::marks_for_call() {
  if (next_marks_) return *std::exchange(next_marks_, std::nullopt);
  Marks marks;
  if (draft_.is_in_block()) return marks;
  for (const auto mark : kChanceMarks)
    marks.*mark = usable_marks_.*mark && chance(kMarkedCallPercent);
  marks.after_break = marks.after_break && !draft_.program().calls.empty();
  return marks;
}

std::vector<Value> Draw::calls(std::string_view op, Args args) {
  const bool is_whole_name = std::ranges::count(op, '.') == 2;
  Call call{.op = is_whole_name ? std::string(op) : aten_schema_name(op), .args = std::move(args)};
  // One that is marked by hand is meant to be where it is.
  const bool is_restricted = !next_marks_ && draft_.is_in_block();
  if (std::ssize(draft_.program().calls) >= policy_.max_calls || lacks(call.op) ||
      (is_restricted && !suits_a_block(call))) {
    throw DeadEnd();
  }
  call.marks = marks_for_call();
  auto results = draft_.add_call(std::move(call));
  if (!results) throw DeadEnd();
  const Value* result = draft_.value_named(results->front().name);
  if (is_restricted && (result == nullptr || !result->usable)) throw DeadEnd();
  return *std::move(results);
}

bool Draw::attempt(const std::function<void()>& entry) {
  const Draft::Checkpoint before = draft_.checkpoint();
  const bool had_large_size = has_large_size_;
  bool succeeded = true;
  try {
    entry();
  } catch (const DeadEnd&) {
    draft_.go_back_to(before);
    has_large_size_ = had_large_size;
    succeeded = false;
  }
  next_is_written_.reset();
  next_marks_.reset();
  written_storage_.clear();
  return succeeded;
}

}  // namespace stridefuzz
