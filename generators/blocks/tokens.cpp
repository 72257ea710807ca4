// The parts of transformers.

#include "generators/blocks/model.h"
#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

int64_t features_of(const Value& x) { return x.extent(-1)[0]; }

Value rms_by_hand(Model& m, const Value& given) {
  Value x = m.cast(given, DType::float32);
  if (m.d.chance(30)) x = m.call("sub.Tensor", {x, m.call("mean.dim", {x, Ints{-1}, true})});
  const Value square = m.call("pow.Tensor_Scalar", {x, 2});
  const Value scale = m.call("rsqrt", {m.add(m.call("mean.dim", {square, Ints{-1}, true}), kEps)});
  return m.cast(m.mul(x, scale), given.dtype);
}

Value token_norm(Model& m, const Value& x) {
  const Shape features{x.extent(-1)};
  const Ints sizes{features_of(x)};
  switch (m.d.between(0, 3)) {
    case 0: return m.call("rms_norm", {x, sizes, m.weight(features), kEps});
    case 1: {
      const Value y = rms_by_hand(m, x);
      return m.mul(y, m.d.flag() ? m.weight(features) : m.add(m.weight(features), 1));
    }
    default:
      return m.call("layer_norm",
                    {x, sizes, m.weight_or_none(features), m.weight_or_none(features)});
  }
}

// A diffusion model takes a scale, a shift and a gate for each sample from one tensor.
Value modulation(Model& m, const Value& x) {
  const Value all = m.activations({x.extent(0), 1, 3 * features_of(x)});
  const std::vector<Value> parts = m.calls("chunk", {all, 3, -1});
  const Value normed = m.call("layer_norm", {x, Ints{features_of(x)}});
  const Value y = m.add(m.mul(normed, m.add(parts[0], 1)), parts[1]);
  return m.d.flag() ? y : m.add(x, m.mul(y, parts[2]));
}

Value residual(Model& m, const Value& x) {
  const Value other = m.skipped_from(x);
  return m.add(m.d.flag() ? x : m.mul(x, m.weight({x.extent(-1)})),
               other.name == x.name ? m.activations(x.shape) : other);
}

Value gate_by_halves(Model& m, const Value& x) {
  const std::vector<Value> halves = m.d.chance(75)
                                        ? m.calls("chunk", {x, 2, -1})
                                        : std::vector{m.call("slice.Tensor", {x, -1, 0, Arg(), 2}),
                                                      m.call("slice.Tensor", {x, -1, 1, Arg(), 2})};
  return m.mul(m.activation(halves[0]), halves[1]);
}

// With the compiler's own random numbers. Only what was dropped is kept, so it adds zero to the
// stream, and to its gradient if the backward has the forward's mask.
Value unseen_dropout(Model& m, const Value& x) {
  const Draft::Checkpoint before = m.d.draft().checkpoint();
  const Value y = m.call("dropout", {m.add(m.call("sigmoid", {x}), 1), 0.25, true});
  const Value is_kept = m.call("ne.Scalar", {y, 0});
  m.d.draft().hide_since(before);
  return m.add(x, m.call("masked_fill.Scalar", {y, is_kept, 0}));
}

Value shifted_in_time(Model& m, const Value& x) {
  const Value earlier = m.d.flag() ? m.call("roll", {x, Ints{1}, Ints{1}})
                                   : m.call("constant_pad_nd", {x, Ints{0, 0, 1, -1}});
  return m.add(x, m.mul(m.call("sub.Tensor", {earlier, x}), m.weight({x.extent(-1)})));
}

Value with_more_tokens(Model& m, const Value& x) {
  const Value token = m.call(
      "expand", {m.weight({1, m.d.between(1, 3), x.extent(-1)}), Arg::list({x.size(0), -1, -1})});
  return m.call("cat", {Arg::list({token, x}), 1});
}

Value along_time(Model& m, const Value& x) {
  switch (m.d.between(0, 3)) {
    case 0: return m.mul(m.call("cumsum", {x, 1}), 1.0 / static_cast<double>(x.extent(1)[0]));
    case 1: return m.mul(x, m.call("softmax.int", {x, m.d.one_of({1, -1})}));
    case 2: return m.mul(x, m.call("sigmoid", {m.call("mean.dim", {x, Ints{1}, true})}));
    default: {
      const Value normed = m.call("instance_norm", {m.call("transpose.int", {x, 1, 2}), Arg(),
                                                    Arg(), Arg(), Arg(), true, 0.1, kEps, false});
      return m.call("transpose.int", {normed, 1, 2});
    }
  }
}

// The largest in each group of features gives its scale. Rounding is left out, since a computed
// number could fall either way.
Value scaled_by_groups(Model& m, const Value& x) {
  const Value groups = m.call("unflatten.int", {x, -1, Ints{-1, m.d.one_of({2, 4, 8, 16})}});
  const Value largest =
      m.call("amax", {m.call("abs", {m.call("detach", {groups})}), Ints{-1}, true});
  return m.call("flatten.using_ints", {m.call("div.Tensor", {groups, m.add(largest, 0.5)}), -2});
}

Value as_heads(Model& m, const Value& x, int64_t size) {
  return m.call("transpose.int", {m.call("unflatten.int", {x, -1, Ints{-1, size}}), 1, 2});
}

Value rotated(Model& m, const Value& x, const Value& cos, const Value& sin) {
  const std::vector<Value> halves = m.calls("chunk", {x, 2, -1});
  const Value turned = m.call("cat", {Arg::list({m.call("neg", {halves[1]}), halves[0]}), -1});
  return m.cast(m.add(m.mul(x, cos), m.mul(turned, sin)), x.dtype);
}

Value rotary(Model& m, const Value& x) {
  const Value heads = as_heads(m, x, m.d.one_of({2, 4, 8}));
  const Shape angles{x.extent(1), heads.extent(-1)};
  const Value cos = m.buffer(angles);
  const Value y = rotated(m, heads, cos, m.buffer(angles));
  return m.call("flatten.using_ints", {m.call("transpose.int", {y, 1, 2}), -2});
}

Value weights_by_hand(Model& m, const Value& query, const Value& key) {
  Value scores = m.mul(m.call("matmul", {query, m.call("transpose.int", {key, -2, -1})}), 0.25);
  const Shape square{scores.extent(-2), scores.extent(-1)};
  switch (m.d.between(0, 3)) {
    case 0: scores = m.call("tanh", {scores}); break;
    case 1: scores = m.add(scores, m.weight({scores.extent(1), square[0], square[1]})); break;
    case 2:
      scores = m.call(
          "masked_fill.Scalar",
          {scores, m.d.add_input({.dtype = DType::boolean, .sizes = m.d.draft().sizes_of(square)}),
           -100});
      break;
    default: break;
  }
  return m.cast(m.call("softmax.int", {scores, -1, DType::float32}), query.dtype);
}

Value self_attention(Model& m, const Value& x) {
  const int64_t size = m.d.one_of({8, 16});
  const int64_t groups = m.d.one_of({1, 1, 2});
  const int64_t shared = size * m.d.between(1, 2);
  const std::vector<Value> parts =
      m.calls("split_with_sizes",
              {m.linear(x, (groups + 2) * shared), Ints{groups * shared, shared, shared}, -1});
  Value query = as_heads(m, parts[0], size);
  Value key = as_heads(m, parts[1], size);
  Value value = as_heads(m, parts[2], size);
  const int64_t extra = m.d.between(0, 3);
  if (extra == 0) {
    query = m.cast(m.call("rms_norm", {query, Ints{size}, Arg(), kEps}), key.dtype);
  } else if (const Shape angles{x.extent(1), size}; extra == 1) {
    const Value cos = m.buffer(angles);
    query = rotated(m, query, cos, m.buffer(angles));
  } else if (extra == 2) {
    const Shape cached{x.extent(0), key.extent(1), m.d.between(1, 9), size};
    for (Value* own : {&key, &value})
      *own = m.call("cat", {Arg::list({m.cast(m.buffer(cached), own->dtype), *own}), 2});
  }
  for (Value* own : {&key, &value}) {
    if (groups > 1) *own = m.call("repeat_interleave.self_int", {*own, groups, 1});
  }
  const Value mixed = m.d.flag()
                          ? m.call("matmul", {weights_by_hand(m, query, key), value})
                          : m.call("scaled_dot_product_attention",
                                   {query, key, value, Arg::keyword("is_causal", m.d.flag())});
  const Value joined = m.call("flatten.using_ints", {m.call("transpose.int", {mixed, 1, 2}), -2});
  return m.add(x, m.linear(joined, features_of(x)));
}

Value mlp(Model& m, const Value& x) {
  const int64_t hidden = m.d.one_of({16, 24, 44, 64});
  const Value inner = m.d.chance(35) ? m.activation(m.linear(x, hidden))
                      : m.d.flag()   ? gate_by_halves(m, m.linear(x, 2 * hidden))
                                     : [&] {
                                       const Value gate = m.activation(m.linear(x, hidden));
                                       return m.mul(gate, m.linear(x, hidden));
                                     }();
  const Value y = m.linear(inner, features_of(x));
  return m.d.flag() ? y : m.add(x, y);
}

// The experts are chosen by an input, since rounding could change a choice that is computed.
Value experts(Model& m, const Value& x) {
  const Value rows = m.call("flatten.using_ints", {x, 0, 1});
  const int64_t count = m.d.one_of({3, 4, 8});
  const Value chosen = m.d.new_indices({rows.extent(0), m.d.between(1, 2)}, count);
  const Value gates =
      m.call("gather", {m.call("softmax.int", {m.linear(rows, count), -1}), 1, chosen});
  const Value scales = m.call("embedding", {m.weight({count, x.extent(-1)}), chosen});
  const Value each =
      m.mul(m.mul(scales, m.call("unsqueeze", {rows, 1})), m.call("unsqueeze", {gates, -1}));
  Value y = m.call("sum.dim_IntList", {each, Ints{1}});
  if (m.d.flag()) {
    const Value places = m.d.new_indices({rows.extent(0)}, rows.extent(0));
    y = m.call("index_add", {m.cast(rows, y.dtype), 0, places, y});
  }
  return m.call("view_as", {y, x});
}

// Its weights are integers of eight bits, or of four, with a scale for each row.
Value dequantised(Model& m, const Value& x) {
  const int64_t features = m.d.one_of({8, 24});
  const bool is_packed = m.d.flag();
  Value codes = m.d.add_input(
      {.dtype = is_packed ? DType::uint8 : DType::int8,
       .sizes = m.d.draft().sizes_of({features, features_of(x) / (is_packed ? 2 : 1)}),
       .among = is_packed ? Args{3, 18, 77, 129, 250} : Args{}});
  if (is_packed) {
    const Value low = m.call("bitwise_and.Scalar", {codes, 15});
    const Value high = m.call("bitwise_right_shift.Tensor_Scalar", {codes, 4});
    codes = m.call("flatten.using_ints", {m.call("stack", {Arg::list({low, high}), -1}), 1});
  }
  const Value scales = m.weight({features, 1}, 16 * features_of(x));
  return m.call("linear", {x, m.cast(m.mul(m.cast(codes, m.dtype()), scales), x.dtype)});
}

Value cross_entropy(Model& m, const Value& x) {
  const Value logits = m.call("flatten.using_ints", {m.cast(x, DType::float32), 0, 1});
  const Value classes = m.d.new_indices({logits.extent(0)}, x.extent(-1));
  return m.call("cross_entropy_loss", {logits, classes, Arg(), m.d.one_of({1, 0}),
                                       m.d.one_of({-100, 1}), m.d.one_of({0.0, 0.0, 0.1})});
}

Value distance(Model& m, const Value& x) {
  const Value target = m.cast(m.buffer(x.shape), x.dtype);
  return m.d.flag() ? m.call("mse_loss", {x, target})
                    : m.call("cosine_similarity", {x, target, m.d.one_of({-1, 1})});
}

// Reductions of one tensor along rows and along columns may share a kernel.
Value statistics(Model& m, const Value& x) {
  const auto along = [&](const Ints& dims) {
    return m.call(m.d.one_of({"sum.dim_IntList", "mean.dim", "amax", "var.correction"}), {x, dims});
  };
  along({-1});
  return along(m.d.chance(70) ? Ints{0, 1} : Ints{m.d.between(0, 1)});
}

// The stream stands for a gradient, which is clipped by its norm.
Value optimizer(Model& m, const Value& x) {
  const Value gradient = m.cast(m.call("detach", {x}), m.dtype());
  const Value norm = m.call("linalg_vector_norm", {gradient});
  const Value clipped = m.call("div.Tensor", {gradient, m.call("clamp_min", {norm, 1})});
  const Args weights{m.buffer(x.shape), m.buffer({x.extent(-1)})};
  const Args moments{m.buffer(x.shape), m.buffer({x.extent(-1)})};
  const Value summed = m.cast(m.call("sum.dim_IntList", {clipped, Ints{0, 1}}), m.dtype());
  m.call("_foreach_lerp_.Scalar", {Arg::list(moments), Arg::list({clipped, summed}), 0.5});
  m.call("_foreach_add_.List",
         {Arg::list(weights), Arg::list(moments), Arg::keyword("alpha", -0.5)});
  return m.mul(x, weights[1]);
}

}  // namespace

const Weighted<Part>& light_token_parts() {
  static const Weighted<Part> kParts{
      {token_norm, 9},     {modulation, 3},      {residual, 4}, {gate_by_halves, 2},
      {unseen_dropout, 2}, {shifted_in_time, 2}, {rotary, 2},   {with_more_tokens, 2},
      {along_time, 4},     {scaled_by_groups, 2}};
  return kParts;
}

const Weighted<Part>& heavy_token_parts() {
  static const Weighted<Part> kParts{{self_attention, 4}, {mlp, 4}, {experts, 2}, {dequantised, 1}};
  return kParts;
}

const Weighted<Part>& last_parts() {
  static const Weighted<Part> kParts{
      {cross_entropy, 3}, {distance, 2}, {statistics, 4}, {optimizer, 2}};
  return kParts;
}

}  // namespace stridefuzz
