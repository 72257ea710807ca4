#pragma once

#include "generators/draw.h"

namespace stridefuzz {

// What the parts of one program share: its dtypes, its weights, and the results so far. Its calls
// throw DeadEnd as Draw's do.
class Model {
 public:
  explicit Model(Draw& draw);

  Draw& d;

  Value call(std::string_view op, Args args) { return calls(op, std::move(args)).at(0); }
  std::vector<Value> calls(std::string_view op, Args args);
  Value add(const Value& x, const Arg& y) { return call("add.Tensor", {x, y}); }
  Value mul(const Value& x, const Arg& y) { return call("mul.Tensor", {x, y}); }
  Value cast(const Value& x, DType dtype);
  Value activation(const Value& x);

  Value activations(const Shape& shape, const Arrangement& layout = {});
  // One that the model does not train, such as a mask or a running mean.
  Value buffer(const Shape& shape, bool positive = false);
  // Its numbers keep a sum of so many products moderate. It may be an earlier part's.
  Value weight(const Shape& shape, int64_t terms = 1);
  Arg weight_or_none(const Shape& shape) { return d.chance(70) ? Arg(weight(shape)) : Arg(); }
  // On the last dimension. A wide one has a low rank, so that its weights stay small.
  Value linear(const Value& x, int64_t features);

  // An earlier result with these sizes, or else this one.
  Value skipped_from(const Value& x);
  void remember(const Value& x) { results_.push_back(x); }
  bool trains() const { return trains_; }
  DType dtype() const { return dtype_; }

 private:
  bool is_alive(const Value& x);

  bool trains_;
  bool autocasts_;
  DType dtype_;
  std::vector<Value> weights_;
  std::vector<Value> results_;
};

// It takes the stream and gives the next.
using Part = Value (*)(Model&, const Value&);

// These take (batch, time, features). The first have no matrix product, and suit any size.
const Weighted<Part>& light_token_parts();
const Weighted<Part>& heavy_token_parts();
// These take (batch, channels, height, width).
const Weighted<Part>& image_parts();
// Losses, statistics and optimizers' steps, for tokens. No part follows one.
const Weighted<Part>& last_parts();

}  // namespace stridefuzz
