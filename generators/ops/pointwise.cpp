#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

constexpr Want kFloating{.floating = true};
constexpr Want kIntegral{.integral = true};
constexpr int kBoth = kInPlace | kOut;

DrawArgs binary(const Want& want = {}) {
  return [want](Draw& d) -> Args {
    const Value x = d.tensor(want);
    const Value y = d.broadcastable_with(
        x, d.chance(6) && !want.floating && !want.integral ? d.dtype() : x.dtype);
    return !d.writes() && d.flag() ? Args{y, x} : Args{x, y};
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

Args with_positive(Draw& d) {
  const Value x = d.tensor();
  return {x, d.new_input(x.shape, x.dtype, /*positive=*/true)};
}

Args with_rounding_mode(Draw& d) {
  return {Arg::keyword("rounding_mode", Arg::string(d.one_of({"floor", "trunc"})))};
}

Args ternary(Draw& d) {
  const Value x = d.tensor(kFloating);
  return {x, d.broadcastable_with(x, x.dtype), d.broadcastable_with(x, x.dtype)};
}

void add_unary(Family& ops) {
  ops.add({"neg", "abs", "sign", "floor", "round", "exp", "sin", "tanh", "sigmoid"}, unary(),
          kBoth);
  ops.add({"relu", "square", "ceil", "trunc", "cos", "logical_not"}, unary(), kInPlace);
  ops.add(
      {"expm1", "exp2", "tan", "atan", "sinh", "cosh", "asinh", "erf", "erfc", "sinc", "frac",
       "sgn", "isinf", "isnan", "signbit", "nan_to_num", "deg2rad", "special_i0e", "special_ndtr"},
      unary());
  ops.add({"log", "sqrt", "reciprocal"}, unary({.positive = true}), kBoth);
  ops.add({"log1p", "log2", "log10", "rsqrt", "lgamma", "digamma", "special_entr"},
          unary({.positive = true}));
  ops.add({"acos", "asin", "atanh", "logit", "erfinv"},
          [](Draw& d) -> Args { return {d.call("sigmoid", {d.tensor(kFloating)})}; });
  ops.add({"acosh"}, [](Draw& d) -> Args {
    return {d.call("add.Scalar", {d.tensor({.floating = true, .positive = true}), 1})};
  });
  ops.add({"bitwise_not"}, unary(kIntegral), kInPlace);
  ops.add({"silu", "elu", "leaky_relu", "hardswish", "hardtanh"}, unary(kFloating), kInPlace);
  ops.add({"mish", "softplus", "log_sigmoid", "hardsigmoid", "softshrink", "hardshrink", "selu",
           "celu", "relu6"},
          unary(kFloating));
  ops.add({"frexp.Tensor"}, unary(kFloating));
  ops.add({"gelu"}, [](Draw& d) -> Args {
    return {d.tensor(kFloating),
            Arg::keyword("approximate", Arg::string(d.one_of({"none", "tanh"})))};
  });
  ops.add(
      {"threshold"},
      [](Draw& d) -> Args {
        return {d.tensor(kFloating), 0.25, 2};
      },
      kInPlace);
  // Random operators, with arguments that leave nothing to chance.
  ops.add({"native_dropout"}, [](Draw& d) -> Args { return {d.tensor(kFloating), 0.0, d.flag()}; });
  ops.add({"normal.Tensor_Tensor"}, [](Draw& d) -> Args {
    const Value mean = d.tensor(kFloating);
    return {mean, d.call("zeros_like", {d.broadcastable_with(mean, mean.dtype)})};
  });
  ops.add({"normal.Tensor_float"}, [](Draw& d) -> Args { return {d.tensor(kFloating), 0.0}; });
}

void add_binary(Family& ops) {
  ops.add({"add.Tensor", "sub.Tensor", "mul.Tensor", "logical_and"}, binary(), kBoth);
  ops.add({"maximum", "minimum"}, binary(), kOut);
  ops.add({"rsub.Tensor", "gt.Tensor", "ge.Tensor", "lt.Tensor", "le.Tensor", "eq.Tensor",
           "ne.Tensor", "logical_or", "logical_xor"},
          binary());
  ops.add({"copysign.Tensor", "atan2", "hypot"}, binary(kFloating), kBoth);
  ops.add({"logaddexp", "logaddexp2", "fmax", "fmin", "heaviside", "ldexp.Tensor", "isclose"},
          binary(kFloating));
  ops.add({"bitwise_and.Tensor", "bitwise_or.Tensor", "bitwise_xor.Tensor"}, binary(kIntegral),
          kInPlace);
  ops.add({"gcd", "lcm"}, binary(kIntegral));
  ops.add({"bitwise_and.Scalar", "bitwise_or.Scalar", "bitwise_xor.Scalar",
           "bitwise_left_shift.Tensor_Scalar"},
          [](Draw& d) -> Args {
            return {d.tensor(kIntegral), d.between(1, 3)};
          });
  ops.add({"div.Tensor"}, with_divisor, kBoth);
  ops.add({"floor_divide"}, with_divisor);
  ops.add(
      {"div.Tensor_mode"},
      [](Draw& d) {
        const Args operands = with_divisor(d);
        return operands + with_rounding_mode(d);
      },
      kInPlace);
  ops.add({"div.Scalar_mode"}, [](Draw& d) {
    const Args operands = with_scalar(d);
    return operands + with_rounding_mode(d);
  });
  ops.add({"remainder.Tensor", "fmod.Tensor", "xlogy.Tensor", "special_xlog1py"}, with_positive);
  ops.add({"pow.Tensor_Tensor"}, binary({.floating = true, .positive = true}));
  ops.add({"add.Scalar", "mul.Scalar", "clamp_min", "clamp_max"}, with_scalar, kInPlace);
  ops.add({"sub.Scalar", "div.Scalar", "fmod.Scalar", "remainder.Scalar", "pow.Tensor_Scalar",
           "le.Scalar", "lt.Scalar", "ge.Scalar", "gt.Scalar", "eq.Scalar", "ne.Scalar"},
          with_scalar);
  ops.add({"pow.Scalar"}, [](Draw& d) -> Args { return {d.one_of<Arg>({2, 0.5, 1}), d.tensor()}; });
}

}  // namespace

Family pointwise_ops() {
  Family ops{.name = "pointwise", .weight = 30, .kind = FamilyKind::minor};
  add_unary(ops);
  add_binary(ops);
  ops.add(
      {"clamp"},
      [](Draw& d) -> Args {
        return {d.tensor(), -1, d.between(0, 2)};
      },
      kBoth);
  ops.add({"masked_fill.Scalar"}, with_mask, kInPlace);
  ops.add({"where.self"}, [](Draw& d) -> Args {
    const Value x = d.tensor();
    return {d.broadcastable_with(x, DType::boolean), x, d.broadcastable_with(x, x.dtype)};
  });
  ops.add({"lerp.Tensor", "addcmul"}, ternary, kInPlace);
  ops.add({"clamp.Tensor"}, ternary);
  ops.add(
      {"addcdiv"},
      [](Draw& d) -> Args {
        const Value x = d.tensor(kFloating);
        return {x, d.broadcastable_with(x, x.dtype),
                d.new_input(x.shape, x.dtype, /*positive=*/true)};
      },
      kInPlace);
  ops.add({"prelu"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 2, .floating = true});
    return {x, d.tensor({d.flag() ? x.extent(1) : 1}, x.dtype)};
  });
  ops.add({"glu"}, along_axis({.min_rank = 1, .floating = true}));
  return ops;
}

}  // namespace stridefuzz
