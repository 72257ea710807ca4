#include "tracer/rules/rewriter.h"

// Products as a broadcast multiplication and a sum, which shares no code with BLAS.
namespace stridefuzz::tracer {
namespace {

// All products are held at once, so a large call is left to ATen.
bool is_small(const Term& left, const Sym& columns) {
  constexpr int64_t kMostProducts = int64_t{1} << 20;
  return numel(left.sizes()).hint() * columns.hint() <= kMostProducts;
}

Term sum_along(const Term& x, int64_t dim) { return sum(x, Dims{1} << (x.rank() + dim)); }

// The result has a dimension of size 1 before its last.
Term product(const Term& left, const Term& right) {
  return sum_along(unsqueeze(left, -1) * unsqueeze(right, -3), -2);
}

Terms matmul(Rewriter& r) {
  return is_small(r.at(0), r.at(1).sizes().back()) ? Terms{product(r.at(0), r.at(1))} : Terms{};
}

Terms add_matmul(Rewriter& r) {
  const Term left = r.at(1);
  // With beta 0 the addend is not read, so a NaN in it must not show.
  const bool ignores_addend = r["beta"].arg.real == 0.0 && r["beta"].arg.integer.is(0);
  if (ignores_addend || !is_small(left, r.at(2).sizes().back())) return {};
  if (truncates(left, r["alpha"]) || truncates(left, r["beta"])) return {};
  Syms sizes = left.sizes();
  sizes.back() = r.at(2).sizes().back();
  return {r["self"] * r["beta"] + reshape(product(left, r.at(2)), sizes) * r["alpha"]};
}

Terms linear(Rewriter& r) {
  const Term weight = r["weight"];
  if (weight.rank() != 2 || !is_small(r["input"], weight.sizes()[0])) return {};
  Syms sizes = r["input"].sizes();
  sizes.back() = weight.sizes()[0];
  return {
      plus_if_given(reshape(sum_along(unsqueeze(r["input"], -2) * weight, -1), sizes), r["bias"])};
}

Terms linear_backward(Rewriter& r) {
  if (!is_small(r["self"], r["weight"].sizes()[0])) return {};
  const Term grad = unsqueeze(r["grad_output"], -1);
  const Dims batch = dims_between(0, r["self"].rank() - 1);
  return {sum_along(grad * r["weight"], -2), sum(grad * unsqueeze(r["self"], -2), batch),
          sum(grad, batch)};
}

}  // namespace

void add_matmul_rules(RuleTable& table) {
  table.add({"mm", "bmm"}, matmul);
  table.add({"addmm", "baddbmm"}, add_matmul);
  table.add({"mv", "dot"}, [](Rewriter& r) -> Terms { return {sum_along(r.at(0) * r.at(1), -1)}; });
  table.add({"linear"}, linear);
  table.add({"linear_backward"}, linear_backward);
}

}  // namespace stridefuzz::tracer
