#include "tracer/rules/rewriter.h"
#include "tracer/shape_rules.h"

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

}  // namespace

void add_reduction_rules(RuleTable& table) {
  table.add({"sum", "sum.dim_IntList"}, reduction(Reduction::sum));
  table.add({"prod", "prod.dim_int"}, reduction(Reduction::product));
  table.add({"amax"}, reduction(Reduction::maximum));
  table.add({"amin"}, reduction(Reduction::minimum));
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
