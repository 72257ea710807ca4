#include "generators/constructs/idioms.h"
#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

DType usual_float(Draw& d) {
  return d.chance(25) ? d.one_of({DType::bfloat16, DType::float16}) : DType::float32;
}

// (batch, head, time, feature). With equal sizes, a mix-up of dimensions raises no error.
Shape heads_shape(Draw& d, const Extent& features) {
  if (d.chance(40)) return {d.between(1, 2), features, features, features};
  return {d.between(1, 2), d.between(1, 4), d.extent(), features};
}

// Models project to (batch, time, head, feature), and permute that.
Value heads(Draw& d, Shape shape, DType dtype, bool is_permuted, Ints order = {0, 1, 2, 3}) {
  if (is_permuted) {
    std::swap(shape[1], shape[2]);
    for (int64_t& dim : order) dim = dim == 1 ? 2 : dim == 2 ? 1 : dim;
  }
  const Value x =
      d.chance(80) ? d.new_input(shape, dtype, Arrangement{}) : d.new_input(shape, dtype);
  return std::ranges::is_sorted(order) ? x : d.call("permute", {x, order});
}

Value masked(Draw& d, const Value& scores) {
  const Shape square{scores.extent(-2), scores.extent(-1)};
  switch (d.between(0, 3)) {
    case 0: return scores;
    case 1:
      return d.call("add.Tensor",
                    {scores, d.new_input(d.flag() ? square : scores.shape, scores.dtype)});
    case 2:
      return d.call("masked_fill.Scalar", {scores, d.new_constant(square, DType::boolean), -1e3});
    default: {
      const Value ones = d.call(
          "new_ones", {scores, Arg::list(scores.sizes(2)), Arg::keyword("dtype", DType::boolean)});
      return d.call("where.ScalarOther", {d.call("tril", {ones}), scores, -1e3});
    }
  }
}

void attention_by_hand(Draw& d) {
  const Shape shape = heads_shape(d, d.one_of({4, 8}));
  const DType dtype = usual_float(d);
  const bool is_permuted = d.flag();
  const Value query = heads(d, shape, dtype, is_permuted);
  const Value key = d.flag()
                        ? heads(d, shape, dtype, is_permuted, {0, 1, 3, 2})
                        : d.call("transpose.int", {heads(d, shape, dtype, is_permuted), -2, -1});
  const Value product = d.call("matmul", {query, key});
  const char* scaling = d.one_of({"div.Tensor", "mul.Tensor"});
  const Arg scale =
      d.chance(35) ? Arg(d.new_constant({}, dtype, /*positive=*/true)) : d.one_of({2.0, 0.5});
  Value weights = masked(d, d.call(scaling, {product, scale}));
  weights = d.call("softmax.int", {weights, d.chance(10) ? -2 : -1});
  if (d.chance(15)) weights = d.call("dropout", {weights, 0.1, false});
  d.call("matmul", {weights, heads(d, shape, dtype, is_permuted)});
}

// CUDA's kernels take head sizes that are multiples of 8, and most take only halves.
void fused_attention(Draw& d) {
  Shape shape{d.between(1, 2), 2 * d.between(1, 2), d.extent(), d.one_of({8, 16, 64})};
  const DType dtype = d.one_of({DType::float32, DType::bfloat16, DType::float16});
  const bool is_permuted = d.flag();
  Args args{heads(d, shape, dtype, is_permuted)};
  const Extent queries = shape[2];
  const bool groups_heads = d.chance(20);
  if (groups_heads) shape[1] = shape[1] / 2;
  if (d.flag()) shape[2] = d.extent();
  while (args.size() < 3) args.push_back(heads(d, shape, dtype, is_permuted));
  if (d.flag()) {
    args.push_back(d.flag() ? Arg::keyword("is_causal", true)
                            : Arg(d.new_constant({queries, shape[2]}, dtype)));
  }
  if (d.flag()) args.push_back(Arg::keyword("scale", d.one_of({0.25, 1.0})));
  if (groups_heads) args.push_back(Arg::keyword("enable_gqa", true));
  d.call("scaled_dot_product_attention", args);
}

void norm_by_hand(Draw& d) {
  const Value given = d.tensor({.min_rank = 1, .floating = true, .non_empty = true});
  Value x = given.dtype == DType::float32 || d.flag() ? given
                                                      : d.call("to.dtype", {given, DType::float32});
  const Ints dims = d.chance(70) ? Ints{-1} : d.axes(x);
  if (d.flag()) x = d.call("sub.Tensor", {x, d.call("mean.dim", {x, dims, true})});
  const Value variance =
      d.chance(30) ? d.call("var.correction",
                            {x, dims, Arg::keyword("correction", 0), Arg::keyword("keepdim", true)})
                   : d.call("mean.dim", {d.call("pow.Tensor_Scalar", {x, 2}), dims, true});
  const Value spread = d.call("add.Scalar", {variance, d.one_of({kEps, 1e-2})});
  x = d.flag() ? d.call("mul.Tensor", {x, d.call("rsqrt", {spread})})
               : d.call("div.Tensor", {x, d.call("sqrt", {spread})});
  if (x.dtype != given.dtype) x = d.call("to.dtype", {x, given.dtype});
  if (d.flag()) d.call("mul.Tensor", {x, d.new_input({x.extent(-1)}, x.dtype)});
}

void rotary_embedding(Draw& d) {
  const int64_t half = d.one_of({2, 4, 8});
  const Shape shape = heads_shape(d, 2 * half);
  const DType dtype = usual_float(d);
  const Value x = heads(d, shape, dtype, d.flag());
  const bool interleaves = d.flag();
  const Value first =
      d.call("slice.Tensor", interleaves ? Args{x, -1, 0, Arg(), 2} : Args{x, -1, 0, half});
  const Value second =
      d.call("slice.Tensor", interleaves ? Args{x, -1, 1, Arg(), 2} : Args{x, -1, half});
  const Arg parts = Arg::list({d.call("neg", {second}), first});
  const Value rotated = interleaves
                            ? d.call("flatten.using_ints", {d.call("stack", {parts, -1}), -2})
                            : d.call("cat", {parts, -1});
  const Value angles = d.new_constant({x.extent(2), 2 * half}, dtype);
  d.call("add.Tensor", {d.call("mul.Tensor", {x, d.call("cos", {angles})}),
                        d.call("mul.Tensor", {rotated, d.call("sin", {angles})})});
}

Value entry(Draw& d, const char* op) {
  const OpDef& def = op_named(aten_schema_name(op));
  return d.call(def.name, def.draw(d));
}

void convolution_block(Draw& d) {
  const Value y =
      entry(d, d.one_of({"conv2d", "conv2d", "conv1d", "conv_transpose2d.input", "linear"}));
  if (y.rank() < 2) throw DeadEnd();
  const Shape channels{y.extent(1)};
  const Args affine{d.new_input(channels, y.dtype), d.new_input(channels, y.dtype)};
  const bool trains = d.flag();
  const Args statistics =
      trains ? Args(2)
             : Args{d.new_constant(channels, y.dtype), d.new_constant(channels, y.dtype, true)};
  Value z = d.chance(65) ? d.call("batch_norm",
                                  Args{y} + affine + statistics + Args{trains, 0.1, kEps, true})
                         : d.call("group_norm", Args{y, 1} + affine);
  if (d.chance(30)) z = d.call("add.Tensor", {z, d.tensor(z.shape, z.dtype)});
  d.call(d.one_of({"relu", "relu_", "silu", "gelu", "hardswish"}), {z});
}

void split_and_join(Draw& d) {
  const Value x = d.tensor({.min_rank = 1, .floating = true, .non_empty = true});
  const int64_t dim = d.axis(x);
  const std::vector<Value> parts =
      d.calls(d.one_of({"chunk", "tensor_split.sections"}), {x, d.between(2, 3), dim});
  Args joined;
  for (const int64_t index : d.flag() ? d.permutation(std::ssize(parts))
                                      : d.several(d.between(2, 3), 0, std::ssize(parts) - 1)) {
    joined.push_back(d.flag() ? parts[index]
                              : d.call(d.one_of({"relu", "tanh", "sigmoid"}), {parts[index]}));
  }
  d.call(d.chance(75) ? "cat" : "stack", {Arg::list(joined), d.chance(75) ? dim : d.axis(x)});
}

// Two reductions in a row are fused by their outer loops. A gradient through the first is expanded.
void reduction_of(Draw& d) {
  const Value y = entry(d, d.one_of({"slice_scatter", "select_scatter", "diagonal_scatter",
                                     "index_put", "cat", "constant_pad_nd", "sum.dim_IntList",
                                     "softmax.int", "index_select", "layer_norm"}));
  if (y.rank() == 0) throw DeadEnd();
  const int64_t dim = d.axis(y);
  const bool keeps_dim = d.chance(25);
  if (d.chance(25)) {
    d.call("softmax.int", {y, dim});
  } else {
    d.call(d.one_of({"sum.dim_IntList", "sum.dim_IntList", "mean.dim", "amax"}),
           {y, Ints{dim}, keeps_dim});
  }
}

// Of an input, since rounding could move a computed number to the next step.
void quantization(Draw& d) {
  const Value x = d.new_constant(d.shape({.min_rank = 1}), DType::float32);
  const Args steps{d.one_of({0.1, 0.25}), d.between(0, 3)};
  if (d.flag()) {
    d.call("fake_quantize_per_tensor_affine", Args{x} + steps + Args{0, 255});
  } else {
    const Arg dtype = Arg::constant(d.one_of({"quint8", "qint8"}));
    d.call("dequantize.self", {d.call("quantize_per_tensor", Args{x} + steps + Args{dtype})});
  }
}

}  // namespace

Weighted<Idiom> layer_idioms() {
  return {{norm_by_hand, 2},     {attention_by_hand, 4}, {fused_attention, 1},
          {rotary_embedding, 1}, {convolution_block, 2}, {split_and_join, 2},
          {reduction_of, 4},     {quantization, 1}};
}

}  // namespace stridefuzz
