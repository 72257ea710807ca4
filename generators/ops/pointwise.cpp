#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

constexpr Want kFloating{.floating = true};

DrawArgs binary(const Want& want = {}) {
  return [want](Draw& d) -> Args {
    const Value x = d.tensor(want);
    const Value y = d.broadcastable_with(x, d.chance(6) && !want.floating ? d.dtype() : x.dtype);
    return d.flag() ? Args{y, x} : Args{x, y};
  };
}

Args with_divisor(Draw& d) {
  const Value x = d.tensor();
  return {x, d.chance(25) ? d.scalar(x) : d.new_input(x.shape, x.dtype, /*positive=*/true)};
}

Args with_scalar(Draw& d) {
  const Value x = d.tensor();
  return {x, d.scalar(x)};
}

Args with_mask(Draw& d) {
  const Value x = d.tensor();
  return {x, d.broadcastable_with(x, DType::boolean), d.scalar(x)};
}

}  // namespace

Family pointwise_ops() {
  Family ops{.weight = 30};
  ops.add({"neg", "abs", "sign", "relu", "floor", "round", "square", "logical_not"}, unary());
  ops.add({"exp", "expm1", "sin", "cos", "tanh", "atan", "erf", "sigmoid", "logit"}, unary());
  ops.add({"log", "log1p", "sqrt", "rsqrt", "reciprocal"}, unary({.positive = true}));
  ops.add({"silu", "mish", "elu", "leaky_relu", "softplus", "log_sigmoid", "hardswish", "hardtanh",
           "hardsigmoid", "softshrink", "hardshrink"},
          unary(kFloating));
  ops.add({"gelu"}, [](Draw& d) -> Args {
    return {d.tensor(kFloating),
            Arg::keyword("approximate", Arg::string(d.one_of({"none", "tanh"})))};
  });
  ops.add({"add.Tensor", "sub.Tensor", "mul.Tensor", "rsub.Tensor", "maximum", "minimum",
           "gt.Tensor", "eq.Tensor", "logical_and"},
          binary());
  ops.add({"copysign.Tensor", "atan2", "hypot", "logaddexp", "fmax"}, binary(kFloating));
  ops.add({"div.Tensor", "floor_divide", "remainder.Tensor", "fmod.Tensor"}, with_divisor);
  ops.add({"xlogy.Tensor"}, [](Draw& d) -> Args {
    const Value x = d.tensor();
    return {x, d.new_input(x.shape, x.dtype, /*positive=*/true)};
  });
  ops.add({"add.Scalar", "mul.Scalar", "pow.Tensor_Scalar", "clamp_min", "le.Scalar"}, with_scalar);
  ops.add({"pow.Scalar"}, [](Draw& d) -> Args { return {d.one_of<Arg>({2, 0.5, 1}), d.tensor()}; });
  ops.add({"clamp"}, [](Draw& d) -> Args { return {d.tensor(), -1, d.between(0, 2)}; });
  ops.add({"masked_fill.Scalar"}, with_mask);
  ops.add({"where.self"}, [](Draw& d) -> Args {
    const Value x = d.tensor();
    return {d.broadcastable_with(x, DType::boolean), x, d.broadcastable_with(x, x.dtype)};
  });
  ops.add({"lerp.Tensor", "addcmul"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kFloating);
    return {x, d.broadcastable_with(x, x.dtype), d.broadcastable_with(x, x.dtype)};
  });
  ops.add({"prelu"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 2, .floating = true});
    return {x, d.tensor({d.flag() ? x.extent(1) : 1}, x.dtype)};
  });
  ops.add({"glu"}, along_axis({.min_rank = 1, .floating = true}));
  return ops;
}

}  // namespace stridefuzz
