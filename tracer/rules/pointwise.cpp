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

}  // namespace

void add_pointwise_rules(RuleTable& table) {
  table.add({"clone", "_to_copy"}, argument("self"));
  table.add({"copy"}, argument("src"));
  table.add({"fill.Scalar", "fill.Tensor"}, argument("value"));
  table.add({"full", "full_like"}, argument("fill_value"));
  table.add({"scalar_tensor"}, argument("s"));
  table.add({"zero", "zeros", "zeros_like", "new_zeros"}, constant(0));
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
  table.add({"sign", "sgn"},
            [](Rewriter& r) -> Terms { return {(0 < r["self"]) - (r["self"] < 0)}; });

  table.add({"add.Tensor", "add.Scalar"},
            [](Rewriter& r) -> Terms { return {r["self"] + r["other"] * r["alpha"]}; });
  table.add({"sub.Tensor", "sub.Scalar"},
            [](Rewriter& r) -> Terms { return {r["self"] - r["other"] * r["alpha"]}; });
  table.add({"rsub.Tensor", "rsub.Scalar"},
            [](Rewriter& r) -> Terms { return {r["other"] - r["self"] * r["alpha"]}; });
  table.add({"mul.Tensor", "mul.Scalar"}, binary(Op::mul));
  table.add({"div.Tensor", "div.Scalar"}, binary(Op::div));
  table.add({"pow.Tensor_Scalar", "pow.Scalar"}, binary(Op::pow));
  table.add({"maximum"}, binary(Op::maximum));
  table.add({"minimum"}, binary(Op::minimum));
  table.add({"eq.Tensor", "eq.Scalar"}, binary(Op::equal));
  table.add({"lt.Tensor", "lt.Scalar"}, binary(Op::less));
  table.add({"le.Tensor", "le.Scalar"}, binary(Op::less_equal));
  table.add({"gt.Tensor", "gt.Scalar"}, binary(Op::less, /*swapped=*/true));
  table.add({"ge.Tensor", "ge.Scalar"}, binary(Op::less_equal, /*swapped=*/true));

  table.add({"clamp", "clamp_min", "clamp_max"}, clamp);
  table.add({"where.self"},
            [](Rewriter& r) -> Terms { return {where(r["condition"], r["self"], r["other"])}; });
  table.add({"masked_fill.Scalar"},
            [](Rewriter& r) -> Terms { return {where(r["mask"], r["value"], r["self"])}; });
  table.add({"addcmul"}, [](Rewriter& r) -> Terms {
    return {r["self"] + r["tensor1"] * r["value"] * r["tensor2"]};
  });
  table.add({"lerp.Tensor"}, [](Rewriter& r) -> Terms {
    return {r["self"] + r["weight"] * (r["end"] - r["self"])};
  });
}

}  // namespace stridefuzz::tracer
