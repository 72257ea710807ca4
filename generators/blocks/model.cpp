#include "generators/blocks/model.h"

#include <cmath>

namespace stridefuzz {

// In float32 the oracle sees far smaller errors, and halves have code of their own.
Model::Model(Draw& draw)
    : d(draw),
      trains_(draw.trains()),
      autocasts_(draw.chance(35)),
      dtype_(autocasts_ ? DType::float32
                        : draw.weighted<DType>(
                              {{DType::float32, 6}, {DType::bfloat16, 3}, {DType::float16, 1}})) {}

std::vector<Value> Model::calls(std::string_view op, Args args) {
  d.mark_next({.autocast = autocasts_ && !d.draft().is_in_block()});
  return d.calls(op, std::move(args));
}

Value Model::cast(const Value& x, DType dtype) {
  return x.dtype == dtype ? x : call("to.dtype", {x, dtype});
}

Value Model::activation(const Value& x) {
  if (d.chance(12)) return call("gelu", {x, Arg::keyword("approximate", Arg::string("tanh"))});
  return call(d.one_of({"silu", "gelu", "relu", "tanh", "sigmoid", "hardswish"}), {x});
}

Value Model::activations(const Shape& shape, const Arrangement& layout) {
  return d.add_input({.dtype = dtype_,
                      .sizes = d.draft().sizes_of(shape),
                      .layout = normalised(layout),
                      .requires_grad = trains_ && d.chance(85)});
}

Value Model::buffer(const Shape& shape, bool positive) {
  return d.add_input({.dtype = dtype_, .sizes = d.draft().sizes_of(shape), .positive = positive});
}

// What a withdrawn attempt has made is gone, and no name is given twice.
bool Model::is_alive(const Value& x) {
  const Value* now = d.draft().value_named(x.name);
  return now != nullptr && now->usable;
}

Value Model::weight(const Shape& shape, int64_t terms) {
  for (const Value& earlier : weights_) {
    if (earlier.shape == shape && is_alive(earlier) && d.chance(20)) return earlier;
  }
  Args among;
  const double step = std::exp2(-std::ceil(std::log2(static_cast<double>(terms)) / 2)) / 2;
  for (const int x : {-3, -2, -1, 1, 2, 3}) {
    if (terms > 1) among.emplace_back(x * step);
  }
  return weights_.emplace_back(d.add_input({.dtype = dtype_,
                                            .sizes = d.draft().sizes_of(shape),
                                            .requires_grad = trains_ && d.chance(90),
                                            .among = among}));
}

Value Model::linear(const Value& x, int64_t features) {
  constexpr int64_t kMostInWeight = 1 << 15;
  constexpr int64_t kLowRank = 8;
  const int64_t given = x.extent(-1).max();
  if (given * features > kMostInWeight && std::min(given, features) > kLowRank)
    return linear(linear(x, kLowRank), features);
  return call("linear", {x, weight({features, x.extent(-1)}, given), weight_or_none({features})});
}

Value Model::skipped_from(const Value& x) {
  std::vector<Value> fitting;
  for (const Value& earlier : results_) {
    if (earlier.shape == x.shape && earlier.name != x.name && is_alive(earlier))
      fitting.push_back(earlier);
  }
  return fitting.empty() ? x : d.one_of(fitting);
}

}  // namespace stridefuzz
