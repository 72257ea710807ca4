#include <numbers>

#include "tracer/rules/rewriter.h"

namespace stridefuzz::tracer {
namespace {

using kernels::Op;

constexpr double kInverseRootOfTwo = std::numbers::sqrt2 / 2;

// The standard normal distribution function.
Term normal_cdf(const Term& x) { return 0.5 * (1 + apply(Op::erf, {x * kInverseRootOfTwo})); }

Terms gelu(Rewriter& r) {
  const Term x = r["self"];
  if (r["approximate"].arg.text == "none") return {x * normal_cdf(x)};
  const double root_of_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return {0.5 * x * (1 + apply(Op::tanh, {root_of_two_over_pi * (x + 0.044715 * x * x * x)}))};
}

Terms gelu_backward(Rewriter& r) {
  if (r["approximate"].arg.text != "none") return {};
  const Term x = r["self"];
  const Term density = exp(-0.5 * x * x) * (kInverseRootOfTwo * std::numbers::inv_sqrtpi);
  return {r["grad_output"] * (normal_cdf(x) + x * density)};
}

Term hardsigmoid(const Term& x) { return minimum(maximum(x + 3, 0), 6) / 6; }

Term softplus(const Term& x) { return maximum(x, 0) + log1p(exp(-abs(x))); }

// The second half of the dimension is a gate for the first.
Term glu_half(Rewriter& r, int half) {
  Meta meta = r["self"].meta();
  const int64_t dim = r.axis_in(meta);
  meta.sizes[dim] = meta.sizes[dim] / 2;
  meta.offset = meta.offset + meta.sizes[dim] * meta.strides[dim] * half;
  return r.view(r["self"], meta);
}

// Each is the incoming gradient, changed by where the operand lies.
void add_piecewise_derivatives(RuleTable& table) {
  table.add({"hardtanh_backward"}, [](Rewriter& r) -> Terms {
    return {
        where(maximum(r["self"] <= r["min_val"], r["max_val"] <= r["self"]), 0, r["grad_output"])};
  });
  table.add({"leaky_relu_backward"}, [](Rewriter& r) -> Terms {
    return {where(0 < r["self"], r["grad_output"], r["grad_output"] * r["negative_slope"])};
  });
  table.add({"_prelu_kernel_backward"}, [](Rewriter& r) -> Terms {
    const Term is_positive = 0 < r["self"];
    return {where(is_positive, r["grad_output"], r["grad_output"] * r["weight"]),
            where(is_positive, 0, r["grad_output"] * r["self"])};
  });
  table.add({"native_dropout_backward"},
            [](Rewriter& r) -> Terms { return {r["grad_output"] * r["mask"] * r["scale"]}; });
}

}  // namespace

void add_activation_rules(RuleTable& table) {
  add_piecewise_derivatives(table);
  table.add({"threshold"}, [](Rewriter& r) -> Terms {
    return {where(r["self"] <= r["threshold"], r["value"], r["self"])};
  });
  table.add({"_prelu_kernel"}, [](Rewriter& r) -> Terms {
    return {where(0 < r["self"], r["self"], r["self"] * r["weight"])};
  });
  table.add({"hardshrink"}, [](Rewriter& r) -> Terms {
    return {where(abs(r["self"]) <= r["lambd"], 0, r["self"])};
  });
  table.add({"softshrink"}, [](Rewriter& r) -> Terms {
    return {r["self"] - minimum(maximum(r["self"], 0 - r["lambd"]), r["lambd"])};
  });
  table.add({"mish"}, [](Rewriter& r) -> Terms {
    return {r["self"] * apply(Op::tanh, {softplus(r["self"])})};
  });
  table.add({"celu"}, [](Rewriter& r) -> Terms {
    const Term x = r["self"];
    return {where(0 < x, x, apply(Op::expm1, {x / r["alpha"]}) * r["alpha"])};
  });
  table.add({"glu"},
            [](Rewriter& r) -> Terms { return {glu_half(r, 0) * sigmoid(glu_half(r, 1))}; });
  table.add({"relu"}, [](Rewriter& r) -> Terms { return {maximum(r["self"], 0)}; });
  table.add({"threshold_backward"}, [](Rewriter& r) -> Terms {
    return {where(r["self"] <= r["threshold"], 0, r["grad_output"])};
  });
  table.add({"sigmoid"}, [](Rewriter& r) -> Terms { return {sigmoid(r["self"])}; });
  table.add({"sigmoid_backward"}, [](Rewriter& r) -> Terms {
    return {r["grad_output"] * (1 - r["output"]) * r["output"]};
  });
  table.add({"tanh_backward"}, [](Rewriter& r) -> Terms {
    return {r["grad_output"] * (1 - r["output"] * r["output"])};
  });
  table.add({"silu"}, [](Rewriter& r) -> Terms { return {r["self"] * sigmoid(r["self"])}; });
  table.add({"silu_backward"}, [](Rewriter& r) -> Terms {
    const Term gate = sigmoid(r["self"]);
    return {r["grad_output"] * gate * (1 + r["self"] * (1 - gate))};
  });
  table.add({"gelu"}, gelu);
  table.add({"gelu_backward"}, gelu_backward);
  table.add({"leaky_relu"}, [](Rewriter& r) -> Terms {
    return {where(0 < r["self"], r["self"], r["self"] * r["negative_slope"])};
  });
  table.add({"elu"}, [](Rewriter& r) -> Terms {
    const Term x = r["self"];
    return {where(0 < x, x, apply(Op::expm1, {x * r["input_scale"]}) * r["alpha"]) * r["scale"]};
  });
  table.add({"softplus"}, [](Rewriter& r) -> Terms {
    const Term scaled = r["self"] * r["beta"];
    return {where(r["threshold"] < scaled, r["self"], log1p(exp(scaled)) / r["beta"])};
  });
  table.add({"hardtanh"}, [](Rewriter& r) -> Terms {
    return {minimum(maximum(r["self"], r["min_val"]), r["max_val"])};
  });
  table.add({"hardsigmoid"}, [](Rewriter& r) -> Terms { return {hardsigmoid(r["self"])}; });
  table.add({"hardswish"},
            [](Rewriter& r) -> Terms { return {r["self"] * hardsigmoid(r["self"])}; });
}

}  // namespace stridefuzz::tracer
