#include "generators/constructs/constructs.h"
#include "generators/constructs/idioms.h"
#include "generators/ops/families.h"

// A code generator sees no operators, only loops and how they index memory. Each step here is one
// kind of those, and feeds the next, so that most pairs of kinds meet in one kernel.
namespace stridefuzz {
namespace {
namespace nests {

constexpr int64_t kMostRank = 5;

// Sizes with divisors let a dimension be split. The long ones are past Inductor's limits for a
// reduction that is unrolled, or that one block holds.
Value first_input(Draw& d) {
  static const Weighted<int64_t> kSizes{{4, 6},   {6, 6},   {8, 4},    {12, 3}, {3, 4},
                                        {5, 3},   {16, 2},  {18, 2},   {32, 2}, {72, 1},
                                        {128, 1}, {256, 1}, {1040, 3}, {1, 2}};
  constexpr int64_t kMostElements = 6300;
  Shape shape{d.extent()};
  for (int64_t more = d.one_of({0, 1, 1, 1, 2, 2, 3}); more > 0; --more) {
    const Extent size = d.chance(25) ? d.extent() : d.weighted(kSizes);
    if ((numel(shape) * size).max() <= kMostElements)
      shape.insert(shape.begin() + (d.chance(75) ? std::ssize(shape) : 0), size);
  }
  const DType dtype = d.dtype();
  return d.new_input(shape, is_complex(dtype) ? DType::float32 : dtype);
}

// A result that two steps read is where the scheduler has a choice.
Value stream(Draw& d) {
  std::vector<Value> results;
  const Program& program = d.draft().program();
  const auto offer = [&](const std::string& name) {
    const Value* x = d.draft().value_named(name);
    if (x != nullptr && x->usable && x->rank() > 0 && !x->is_empty() && !is_complex(x->dtype))
      results.push_back(*x);
  };
  if (!program.inputs.empty()) offer(program.inputs[0].name);
  for (const Call& call : program.calls) offer(call.results[0]);
  if (results.empty()) return first_input(d);
  return d.chance(30) || numel(results.back().shape).max() == 1 ? d.one_of(results)
                                                                : results.back();
}

int64_t any_dim(Draw& d, const Value& x) { return d.between(0, x.rank() - 1); }

Value as_numbers(Draw& d, const Value& x) {
  return x.dtype == DType::boolean ? d.call("to.dtype", {x, DType::float32}) : x;
}

Value combined(Draw& d, const Value& x, const Value& y) {
  return d.call(d.one_of({"add.Tensor", "add.Tensor", "mul.Tensor", "maximum"}), {x, y});
}

// Operands that each lack other dimensions leave no two loops to be merged.
void broadcast(Draw& d) {
  Value x = stream(d);
  for (int64_t left = d.between(1, 2); left > 0; --left) {
    Shape shape(x.shape.begin() + (d.chance(30) ? any_dim(d, x) : 0), x.shape.end());
    for (Extent& size : shape) size = d.chance(35) ? 1 : size;
    x = combined(
        d, x, d.flag() ? d.new_input(shape, x.dtype) : d.new_input(shape, x.dtype, Arrangement()));
  }
}

void join(Draw& d) {
  const Value x = stream(d);
  combined(d, x, d.broadcastable_with(x, x.dtype));
}

// Two parts of one result, as in a rotary embedding or a gate.
void join_parts(Draw& d) {
  const Value x = stream(d);
  const int64_t dim = d.chance(70) ? x.rank() - 1 : any_dim(d, x);
  if (!x.extent(dim).is_multiple_of(2)) throw DeadEnd();
  const std::vector<Value> parts = d.flag()
                                       ? d.calls("chunk", {x, 2, dim})
                                       : std::vector{d.call("slice.Tensor", {x, dim, 0, Arg(), 2}),
                                                     d.call("slice.Tensor", {x, dim, 1, Arg(), 2})};
  d.call("sub.Tensor", {parts[0], parts[1]});
}

// One kernel has a loop for each of the list's tensors.
void for_each_of_two(Draw& d) {
  const Value x = as_numbers(d, stream(d));
  const Arg both = Arg::list({x, d.tensor(x.shape, x.dtype)});
  const std::vector<Value> results =
      d.calls(d.one_of({"_foreach_add.Scalar", "_foreach_mul.Scalar"}), {both, 2});
  if (d.chance(70)) combined(d, results[0], results[1]);
}

void convert(Draw& d) {
  using enum DType;
  const Value x = stream(d);
  // The bits of a computed float hang on its last rounding, which doubling does not have.
  if (is_floating(x.dtype) && d.chance(15)) {
    const bool is_half = d.flag();
    const Value y = d.new_constant(x.shape, is_half ? d.one_of({bfloat16, float16}) : float32);
    const Value bits =
        d.call("view.dtype", {d.call("mul.Tensor", {y, 2}), is_half ? int16 : int32});
    d.call("bitwise_and.Scalar", {bits, 0x7f});
    return;
  }
  const DType dtype = d.one_of({boolean, int32, int64, float64, float32, bfloat16, float16});
  if (dtype == x.dtype) throw DeadEnd();
  const Value y = d.call("to.dtype", {x, dtype});
  if (dtype == boolean) d.call("where.ScalarOther", {y, x, 3});
}

Value split_dimension(Draw& d, const Value& x, int64_t dim) {
  Ints factors;
  for (const int64_t factor : {2, 3, 4, 8, 16, 32}) {
    if (x.extent(dim).is_multiple_of(factor) && x.extent(dim).min() > factor)
      factors.push_back(factor);
  }
  if (factors.empty() || x.rank() >= kMostRank) throw DeadEnd();
  const int64_t factor = d.one_of(factors);
  return d.call("unflatten.int", {x, dim, d.chance(70) ? Ints{-1, factor} : Ints{factor, -1}});
}

Value reindexed(Draw& d, const Value& x) {
  const int64_t dim = any_dim(d, x);
  switch (d.between(0, 11)) {
    case 0:
    case 1: return d.call("permute", {x, d.permutation(x.rank())});
    case 2:
    case 3: return d.call("slice.Tensor", Args{x} + slice_of(d, x));
    case 4: return d.call("flip", {x, d.axes(x)});
    case 5: return d.call("roll", {x, Ints{d.one_of({1, -2, 3})}, Ints{dim}});
    case 6: return split_dimension(d, x, dim);
    case 7: {
      const Value flat =
          d.call("flatten.using_ints", {x, std::max<int64_t>(dim - 1, 0), d.flag() ? dim : -1});
      return d.flag() ? flat : split_dimension(d, flat, std::max<int64_t>(dim - 1, 0));
    }
    case 8: return d.call("repeat_interleave.self_int", {x, d.between(2, 3), dim});
    case 9: return d.call("repeat", {x, d.several(x.rank(), 1, 2)});
    case 10:
      if (x.rank() >= kMostRank) throw DeadEnd();
      return d.call("unfold", {x, dim, d.between(2, 3), d.between(1, 2)});
    default: return d.call("diagonal", {x, d.between(-1, 1), dim, any_dim(d, x)});
  }
}

void reindex(Draw& d) {
  const Value x = reindexed(d, stream(d));
  if (d.flag()) reindexed(d, x);
}

// Each of these loads only where a condition on the index holds.
Value masked(Draw& d, const Value& x) {
  const int64_t dim = any_dim(d, x);
  switch (d.between(0, 5)) {
    case 0:
    case 1:
    case 2: {
      const int64_t least = d.chance(20) ? -1 : 0;
      const int64_t sides = 2 * d.between(1, std::min<int64_t>(x.rank(), 2));
      return d.call("constant_pad_nd", {x, d.several(sides, least, 2), d.one_of({0, 1})});
    }
    case 3:
    case 4: {
      Shape other = x.shape;
      other[dim] = d.between(1, 3);
      Args parts{x, d.flag() ? combined(d, x, x) : d.new_input(other, x.dtype)};
      if (d.flag()) std::swap(parts[0], parts[1]);
      return d.call("cat", {Arg::list(parts), dim});
    }
    default: {
      const Args where = slice_of(d, x);
      const Value part = d.call("slice.Tensor", Args{x} + where);
      return d.call("slice_scatter", Args{x, combined(d, part, part)} + where);
    }
  }
}

void mask(Draw& d) {
  Value x = masked(d, stream(d));
  if (d.chance(60)) return;
  if (d.flag()) x = reindexed(d, x);
  masked(d, x);
}

Value reduced(Draw& d, const Value& x, const Ints& dims, bool keeps) {
  const int64_t way = d.between(0, 13);
  const Arg one_or_all = dims.size() == 1 ? Arg(dims[0]) : Arg();
  if (way < 4) return d.call("sum.dim_IntList", {x, dims, keeps});
  if (way < 6) return d.call(d.one_of({"amax", "amin"}), {x, dims, keeps});
  if (way < 8) return d.call(d.one_of({"argmax", "argmin"}), {x, one_or_all, keeps});
  if (way < 9) return d.call(d.one_of({"max.dim", "min.dim", "any.dim"}), {x, dims[0], keeps});
  if (way < 11) return d.call("mean.dim", {x, dims, keeps});
  if (way < 12) return d.call("prod.dim_int", {x, dims[0], keeps});
  return d.call("var_mean.correction", {x, dims, Arg::keyword("keepdim", keeps)});
}

void reduce(Draw& d) {
  Value x = stream(d);
  const int64_t last = x.rank() - 1;
  const Ints dims = d.chance(40) ? Ints{last} : d.chance(25) ? d.permutation(x.rank()) : d.axes(x);
  if (d.chance(20)) x = d.call("permute", {x, d.permutation(x.rank())});
  const bool spreads = d.flag();
  const Value y = reduced(d, x, dims, spreads || d.flag());
  if (spreads) x = combined(d, x, y);
  // Two reductions may share a kernel: across each other, or the second over groups of the first's.
  if (d.chance(25)) {
    reduced(d, x, {dims[0] == 0 ? last : 0}, d.flag());
  } else if (d.chance(25)) {
    const bool keeps = d.flag();
    const int64_t dim = last + d.between(0, 1);
    reduced(d, split_dimension(d, x, last), {dim}, keeps);
  }
}

void scan(Draw& d) {
  const Value x = stream(d);
  // Which of two equal integers comes first is not promised, and noise cannot tell.
  const char* op = is_floating(x.dtype) ? d.one_of({"cumsum", "softmax.int", "sort"}) : "cumsum";
  d.call(op, {x, d.axis(x)});
}

// Inductor knows an index that it can compute, and leaves out the masks and checks that it then
// takes for needless.
Value index_into(Draw& d, const Value& x, int64_t dim) {
  const Arg count = d.flag() ? x.size(dim) : Arg(d.one_of({1, 3, 5, 9}));
  switch (d.between(0, 3)) {
    case 0: return d.new_indices({d.extent()}, x.extent(dim));
    case 1:
      return d.call("full",
                    {Arg::list({count}), d.between(0, x.extent(dim).min() - 1), x.device()});
    case 2: return d.call("arange.start_step", {0, x.size(dim), d.one_of({1, 1, 2}), x.device()});
    default: {
      const Value steps = d.call("arange.start_step", {-2, count, 1, x.device()});
      return d.call("remainder.Scalar", {steps, x.size(dim)});
    }
  }
}

void gather(Draw& d) {
  const Value x = stream(d);
  const int64_t dim = any_dim(d, x);
  d.call("index_select", {x, dim, index_into(d, x, dim)});
}

void accumulate(Draw& d) {
  const Value x = as_numbers(d, stream(d));
  const int64_t dim = any_dim(d, x);
  const Value index = index_into(d, x, dim);
  Shape part = x.shape;
  part[dim] = index.extent(0);
  const Value source = d.tensor(part, x.dtype);
  const Value y = d.flag()
                      ? d.call("index_add", {x, dim, index, source})
                      : d.call("index_put", {x, Arg::list(Args(dim) + Args{index}), source, true});
  if (d.chance(60)) combined(d, y, d.broadcastable_with(y, y.dtype));
}

// A buffer that ATen fills, or that it views as another dtype, lives by other rules than a
// kernel's.
void leave_to_aten(Draw& d) {
  constexpr int64_t kMostTerms = 32;
  const Value x = stream(d);
  if (!is_floating(x.dtype) || x.extent(-1).max() > kMostTerms) throw DeadEnd();
  const Shape weights{x.extent(-1), d.one_of({4, 6})};
  const auto product = [&] { return d.call("matmul", {x, d.new_input(weights, x.dtype)}); };
  const auto as_complex = [&](const Value& y) {
    return d.call("view_as_complex", {d.call("unflatten.int", {y, -1, Ints{-1, 2}})});
  };
  const Value y = product();
  if (x.dtype != DType::float32 || d.chance(65)) return;
  const Args factors{as_complex(y), as_complex(product())};
  d.call("view_as_real", {d.call(d.one_of({"mul.Tensor", "add.Tensor"}), factors)});
}

void overwrite(Draw& d) {
  const Value x = stream(d);
  if (!x.writable || x.overlaps) throw DeadEnd();
  const Value part = d.flag() ? x : d.call("slice.Tensor", Args{x} + slice_of(d, x));
  const Ints dim{any_dim(d, part)};
  const Value source = d.chance(30) ? d.new_constant(part.shape, part.dtype)
                       : d.flag()   ? d.call("flip", {part, dim})
                                    : d.call("amax", {part, dim, true});
  d.call(d.one_of({"copy_", "add_.Tensor", "mul_.Tensor"}), {part, source});
  if (d.chance(60)) return;
  // A read between two writes has to wait for one, and to come before the other.
  combined(d, d.call("flip", {x, d.axes(x)}), x);
  d.call("copy_", {x, d.new_constant(x.shape, x.dtype)});
}

// Sizes and positions are printed as index arithmetic, where signs and rounding differ from Python.
void count(Draw& d) {
  const Value x = as_numbers(d, stream(d));
  const auto varying = std::ranges::find(x.shape, false, &Extent::is_constant);
  const int64_t dim = varying == x.shape.end() ? any_dim(d, x) : varying - x.shape.begin();
  const int64_t divisor = d.one_of({2, 3, 4, -3});
  const Arg size = Arg::size(x.name, dim);
  const Arg whole = d.flag() ? Arg::arithmetic(d.between(0, 3), "-", size) : size;
  const Arg number = Arg::arithmetic(whole, d.one_of({"//", "%"}), divisor);
  if (d.chance(35)) {
    d.call("add.Tensor", {x, number});
    return;
  }
  Value steps = d.call("arange.start_step", {0, x.size(-1), 1, x.device()});
  steps = d.call("add.Tensor", {steps, d.flag() ? number : Arg(-2)});
  if (d.chance(65))
    steps = d.call(d.one_of({"remainder.Scalar", "fmod.Scalar", "floor_divide.Scalar"}),
                   {steps, divisor});
  combined(d, x, steps);
}

const Weighted<Idiom>& steps() {
  static const Weighted<Idiom> kSteps{{broadcast, 12},    {join, 7},       {convert, 6},
                                      {reindex, 18},      {mask, 11},      {reduce, 18},
                                      {scan, 5},          {join_parts, 5}, {for_each_of_two, 3},
                                      {gather, 4},        {accumulate, 6}, {overwrite, 6},
                                      {leave_to_aten, 5}, {count, 5}};
  return kSteps;
}

}  // namespace nests
}  // namespace

void add_loop(Draw& d) { d.weighted(nests::steps())(d); }

}  // namespace stridefuzz
