#include "tracer/rules/rewriter.h"
#include "tracer/shapes/shape_rules.h"

namespace stridefuzz::tracer {
namespace {

using kernels::Reduction;

Dims dims_of(Rewriter& r) { return reduced_dims(r.at(0).meta(), r["dim"].arg); }

// With `dtype`, the operand is cast before it is reduced, which a rule's one precision cannot do.
Rule reduction(Reduction kind) {
  return [kind](Rewriter& r) {
    return r["dtype"] ? Terms{} : Terms{r.reduce(kind, r["self"], dims_of(r))};
  };
}

Term variance(Rewriter& r) {
  const Term x = r["self"];
  const Term centred = x - mean(x, dims_of(r));
  const Term freedom = count(x, dims_of(r)) - (r["correction"] ? r["correction"] : 1);
  return sum(centred * centred, dims_of(r)) / maximum(freedom, 0);
}

// Less its maximum, so that exp cannot overflow.
Term shifted(Rewriter& r) { return r["self"] - amax(r["self"], dims_of(r)); }

// An empty list of dimensions means none here.
Rule logical(Reduction kind) {
  return [kind](Rewriter& r) {
    const bool names_none = r["dim"].arg.kind == Argument::Kind::list && r["dim"].arg.items.empty();
    return names_none ? Terms{} : Terms{r.reduce(kind, differs(r["self"], 0), dims_of(r))};
  };
}

// Whether an element is the extreme, which a NaN is.
Term attains(const Term& x, const Term& extreme) {
  return maximum(equal(x, extreme), differs(x, x));
}

// The extreme along `dim`, and the first place that has it.
Terms extreme_and_place(Rewriter& r, Reduction kind) {
  const Term x = r["self"];
  if (!r["dim"] || x.rank() == 0) return {};
  const int64_t dim = r.axis_in(x.meta());
  const Term extreme = r.reduce(kind, x, dims_of(r));
  const Sym size = x.sizes()[dim];
  return {extreme,
          amin(where(attains(x, extreme), positions_along(x, dim), r.number(size)), dims_of(r))};
}

Rule place_of(Reduction kind) {
  return [kind](Rewriter& r) {
    const Terms both = extreme_and_place(r, kind);
    return both.empty() ? both : Terms{both[1]};
  };
}

// With the last place that has the running extreme, for an operator that has a second result.
Rule running(Reduction kind) {
  return [kind](Rewriter& r) -> Terms {
    const Term x = r["self"];
    if (r["dtype"] || x.rank() == 0) return {};
    const int64_t dim = r.axis_in(x.meta());
    const Term totals = r.scan(kind, x, dim);
    if (r.node().results.size() == 1) return {totals};
    const Term places = positions_along(x, dim);
    return {totals, r.scan(Reduction::maximum, where(attains(x, totals), places, 0), dim)};
  };
}

void add_extremes_and_scans(RuleTable& table) {
  table.add({"any", "any.dim", "any.dims"}, logical(Reduction::maximum));
  table.add({"all", "all.dim", "all.dims"}, logical(Reduction::minimum));
  table.add({"aminmax"}, [](Rewriter& r) -> Terms {
    return {amin(r["self"], dims_of(r)), amax(r["self"], dims_of(r))};
  });
  table.add({"max.dim"}, [](Rewriter& r) { return extreme_and_place(r, Reduction::maximum); });
  table.add({"min.dim"}, [](Rewriter& r) { return extreme_and_place(r, Reduction::minimum); });
  table.add({"argmax"}, place_of(Reduction::maximum));
  table.add({"argmin"}, place_of(Reduction::minimum));
  table.add({"cumsum"}, running(Reduction::sum));
  table.add({"cumprod"}, running(Reduction::product));
  table.add({"cummax"}, running(Reduction::maximum));
  table.add({"cummin"}, running(Reduction::minimum));
}

}  // namespace

void add_reduction_rules(RuleTable& table) {
  add_extremes_and_scans(table);
  table.add({"linalg_vector_norm"}, [](Rewriter& r) -> Terms {
    const Term order = r["ord"];
    if (r["dtype"] || order.arg.kind != Argument::Kind::integer || order.arg.integer < 1) return {};
    const Term total = sum(apply(kernels::Op::pow, {abs(r["self"]), order}), dims_of(r));
    return {apply(kernels::Op::pow,
                  {total, 1.0 / static_cast<double>(order.arg.integer.specialise())})};
  });
  table.add({"nansum"}, [](Rewriter& r) {
    const Term x = r["self"];
    return r["dtype"] ? Terms{} : Terms{sum(where(equal(x, x), x, 0), dims_of(r))};
  });
  table.add({"sum", "sum.dim_IntList"}, reduction(Reduction::sum));
  table.add({"prod", "prod.dim_int"}, reduction(Reduction::product));
  table.add({"amax", "max"}, reduction(Reduction::maximum));
  table.add({"amin", "min"}, reduction(Reduction::minimum));
  table.add({"mean", "mean.dim"},
            [](Rewriter& r) { return r["dtype"] ? Terms{} : Terms{mean(r["self"], dims_of(r))}; });
  table.add({"var.correction"}, [](Rewriter& r) -> Terms { return {variance(r)}; });
  table.add({"std.correction"}, [](Rewriter& r) -> Terms { return {sqrt(variance(r))}; });
  table.add({"var_mean.correction"}, [](Rewriter& r) -> Terms {
    return {variance(r), mean(r["self"], dims_of(r))};
  });
  table.add({"logsumexp"}, [](Rewriter& r) -> Terms {
    const Term peak = amax(r["self"], dims_of(r));
    return {log(sum(exp(r["self"] - peak), dims_of(r))) + peak};
  });
  table.add({"_softmax"}, [](Rewriter& r) -> Terms {
    const Term weights = exp(shifted(r));
    return {weights / sum(weights, dims_of(r))};
  });
  table.add({"_softmax_backward_data"}, [](Rewriter& r) -> Terms {
    return {(r["grad_output"] - sum(r["grad_output"] * r["output"], dims_of(r))) * r["output"]};
  });
  table.add({"_log_softmax"}, [](Rewriter& r) -> Terms {
    const Term x = shifted(r);
    return {x - log(sum(exp(x), dims_of(r)))};
  });
  table.add({"_log_softmax_backward_data"}, [](Rewriter& r) -> Terms {
    return {r["grad_output"] - exp(r["output"]) * sum(r["grad_output"], dims_of(r))};
  });
}

}  // namespace stridefuzz::tracer
