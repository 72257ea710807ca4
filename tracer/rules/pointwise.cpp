#include <cmath>
#include <numbers>

#include "tracer/rules/rewriter.h"

namespace stridefuzz::tracer {
namespace {

using kernels::Op;

Rule unary(Op op) {
  return [op](Rewriter& r) -> Terms { return {apply(op, {r.at(0)})}; };
}

Rule binary(Op op, bool swapped = false) {
  return [=](Rewriter& r) -> Terms {
    return {apply(op, {r.at(swapped ? 1 : 0), r.at(swapped ? 0 : 1)})};
  };
}

Rule argument(std::string_view name) {
  return [name](Rewriter& r) -> Terms { return {r[name]}; };
}

Rule constant(int value) {
  return [value](Rewriter&) -> Terms { return {value}; };
}

Terms clamp(Rewriter& r) {
  const Term raised = r["min"] ? maximum(r["self"], r["min"]) : r["self"];
  return {r["max"] ? minimum(raised, r["max"]) : raised};
}

Rule of_self(Term (*formula)(const Term&)) {
  return [formula](Rewriter& r) -> Terms { return {formula(r.at(0))}; };
}

Rule of_two(Term (*formula)(const Term&, const Term&)) {
  return [formula](Rewriter& r) -> Terms { return {formula(r.at(0), r.at(1))}; };
}

using X = const Term&;

Term is_true(X x) { return differs(x, 0); }
Term expm1(X x) { return apply(Op::expm1, {x}); }
Term atan2(X y, X x) { return apply(Op::atan2, {y, x}); }
Term other_side(X x) { return sqrt((1 - x) * (1 + x)); }

// With the sign of the divisor.
Term remainder(X x, X y) {
  const Term rest = fmod(x, y);
  return where(sign(rest) * sign(y) < 0, rest + y, rest);
}

void add_logic(RuleTable& table) {
  table.add({"ne.Tensor", "ne.Scalar"}, of_two(differs));
  table.add({"isnan"}, of_self([](X x) { return differs(x, x); }));
  table.add({"isinf"}, of_self([](X x) { return equal(abs(x), HUGE_VAL); }));
  table.add({"logical_not"}, of_self([](X x) { return equal(x, 0); }));
  table.add({"logical_and"}, of_two([](X x, X y) { return is_true(x) * is_true(y); }));
  table.add({"logical_or"}, of_two([](X x, X y) { return maximum(is_true(x), is_true(y)); }));
  table.add({"logical_xor"}, of_two([](X x, X y) { return differs(is_true(x), is_true(y)); }));
  table.add({"fmax"}, of_two([](X x, X y) { return where(maximum(x < y, differs(x, x)), y, x); }));
  table.add({"fmin"}, of_two([](X x, X y) { return where(maximum(y < x, differs(x, x)), y, x); }));
  table.add({"heaviside"}, of_two([](X x, X y) { return where(equal(x, 0), y, 0 < x); }));
}

void add_rounding(RuleTable& table) {
  table.add({"ceil"}, of_self([](X x) { return -apply(Op::floor, {-x}); }));
  table.add({"trunc"}, of_self([](X x) { return quotient(x, 1); }));
  table.add({"frac"}, of_self([](X x) { return x - quotient(x, 1); }));
  table.add({"fmod.Tensor", "fmod.Scalar"}, binary(Op::fmod));
  table.add({"remainder.Tensor", "remainder.Scalar"}, of_two(remainder));
}

void add_transcendental(RuleTable& table) {
  table.add({"exp2"}, of_self([](X x) { return apply(Op::pow, {2, x}); }));
  table.add({"log2"}, of_self([](X x) { return log(x) * std::numbers::log2e; }));
  table.add({"log10"}, of_self([](X x) { return log(x) * std::numbers::log10e; }));
  table.add({"deg2rad"}, of_self([](X x) { return x * (std::numbers::pi / 180); }));
  table.add({"tan"}, of_self([](X x) { return apply(Op::sin, {x}) / apply(Op::cos, {x}); }));
  table.add({"atan"}, of_self([](X x) { return atan2(x, 1); }));
  table.add({"asin"}, of_self([](X x) { return atan2(x, other_side(x)); }));
  table.add({"acos"}, of_self([](X x) { return atan2(other_side(x), x); }));
  table.add({"sinh"}, of_self([](X x) { return (expm1(x) - expm1(-x)) / 2; }));
  table.add({"cosh"}, of_self([](X x) { return (exp(x) + exp(-x)) / 2; }));
  table.add({"atanh"}, of_self([](X x) { return (log1p(x) - log1p(-x)) / 2; }));
  table.add({"acosh"}, of_self([](X x) { return log(x + sqrt(x - 1) * sqrt(x + 1)); }));
  table.add({"atan2"}, binary(Op::atan2));
  table.add({"hypot"}, of_two([](X x, X y) { return sqrt(x * x + y * y); }));
  table.add({"xlogy.Tensor"},
            of_two([](X x, X y) { return where(equal(x, 0) * equal(y, y), 0, x * log(y)); }));
  table.add({"logaddexp"},
            of_two([](X x, X y) { return maximum(x, y) + log1p(exp(-abs(x - y))); }));
}

}  // namespace

void add_pointwise_rules(RuleTable& table) {
  add_logic(table);
  add_rounding(table);
  add_transcendental(table);
  table.add({"clone", "_to_copy"}, argument("self"));
  table.add({"copy"}, argument("src"));
  table.add({"fill.Scalar", "fill.Tensor"}, argument("value"));
  table.add({"full", "full_like"}, argument("fill_value"));
  table.add({"scalar_tensor"}, argument("s"));
  table.add({"zero", "zeros", "zeros_like", "new_zeros"}, constant(0));
  table.add(
      {"empty.memory_format", "empty_like", "empty_strided", "new_empty", "new_empty_strided"},
      constant(0));
  table.add({"ones", "ones_like"}, constant(1));

  table.add({"neg"}, unary(Op::neg));
  table.add({"abs"}, unary(Op::abs));
  table.add({"floor"}, unary(Op::floor));
  table.add({"sqrt"}, unary(Op::sqrt));
  table.add({"exp"}, unary(Op::exp));
  table.add({"expm1"}, unary(Op::expm1));
  table.add({"log"}, unary(Op::log));
  table.add({"log1p"}, unary(Op::log1p));
  table.add({"sin"}, unary(Op::sin));
  table.add({"cos"}, unary(Op::cos));
  table.add({"tanh"}, unary(Op::tanh));
  table.add({"erf"}, unary(Op::erf));
  table.add({"reciprocal"}, [](Rewriter& r) -> Terms { return {1 / r["self"]}; });
  table.add({"rsqrt"}, [](Rewriter& r) -> Terms { return {1 / sqrt(r["self"])}; });
  table.add({"sign", "sgn"}, [](Rewriter& r) -> Terms { return {sign(r["self"])}; });

  table.add({"add.Tensor", "add.Scalar"}, [](Rewriter& r) -> Terms {
    if (truncates(r["self"], r["alpha"])) return {};
    return {r["self"] + r["other"] * r["alpha"]};
  });
  table.add({"sub.Tensor", "sub.Scalar"},
            [](Rewriter& r) -> Terms { return {r["self"] - r["other"] * r["alpha"]}; });
  table.add({"rsub.Tensor", "rsub.Scalar"},
            [](Rewriter& r) -> Terms { return {r["other"] - r["self"] * r["alpha"]}; });
  table.add({"mul.Tensor", "mul.Scalar"}, binary(Op::mul));
  table.add({"div.Tensor", "div.Scalar"}, binary(Op::div));
  table.add({"pow.Tensor_Scalar", "pow.Scalar", "pow.Tensor_Tensor"}, binary(Op::pow));
  table.add({"maximum"}, binary(Op::maximum));
  table.add({"minimum"}, binary(Op::minimum));
  table.add({"eq.Tensor", "eq.Scalar"}, binary(Op::equal));
  table.add({"lt.Tensor", "lt.Scalar"}, binary(Op::less));
  table.add({"le.Tensor", "le.Scalar"}, binary(Op::less_equal));
  table.add({"gt.Tensor", "gt.Scalar"}, binary(Op::less, /*swapped=*/true));
  table.add({"ge.Tensor", "ge.Scalar"}, binary(Op::less_equal, /*swapped=*/true));

  table.add({"clamp", "clamp.Tensor", "clamp_min", "clamp_max"}, clamp);
  table.add({"where.self"},
            [](Rewriter& r) -> Terms { return {where(r["condition"], r["self"], r["other"])}; });
  table.add({"masked_fill.Scalar", "masked_fill.Tensor"},
            [](Rewriter& r) -> Terms { return {where(r["mask"], r["value"], r["self"])}; });
  table.add({"addcmul"}, [](Rewriter& r) -> Terms {
    if (truncates(r["self"], r["value"])) return {};
    return {r["self"] + r["tensor1"] * r["value"] * r["tensor2"]};
  });
  table.add({"addcdiv"}, [](Rewriter& r) -> Terms {
    return {r["self"] + r["tensor1"] * r["value"] / r["tensor2"]};
  });
  table.add({"lerp.Tensor"}, [](Rewriter& r) -> Terms {
    return {r["self"] + r["weight"] * (r["end"] - r["self"])};
  });
}

}  // namespace stridefuzz::tracer
