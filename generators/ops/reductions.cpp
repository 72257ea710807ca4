#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

constexpr Want kAny{.min_rank = 1};
constexpr Want kFloatingWithAxes{.min_rank = 1, .floating = true};
constexpr Want kOrdered{.min_rank = 1, .floating = true, .non_empty = true};
constexpr Want kNonEmpty{.min_rank = 1, .non_empty = true};

Arg keepdim(Draw& d) { return Arg::keyword("keepdim", d.flag()); }

DrawArgs over_axes(const Want& want) {
  return [want](Draw& d) -> Args {
    const Value x = d.tensor(want);
    return {x, d.axes(x), keepdim(d)};
  };
}

DrawArgs over_axis(const Want& want) {
  return [want](Draw& d) -> Args {
    const Value x = d.tensor(want);
    return {x, d.axis(x), keepdim(d)};
  };
}

}  // namespace

Family reduction_ops() {
  Family ops{.name = "reductions", .weight = 13, .kind = FamilyKind::reductions};
  ops.add({"sum", "prod", "any", "all", "nansum"}, unary());
  ops.add({"max", "min"}, unary({.non_empty = true}));
  ops.add({"mean"}, unary({.floating = true, .non_empty = true}));
  ops.add({"sum.dim_IntList", "any.dims"}, over_axes(kAny));
  ops.add({"mean.dim", "logsumexp"}, over_axes(kFloatingWithAxes));
  ops.add({"amax", "amin"}, over_axes(kNonEmpty), kOut);
  ops.add({"prod.dim_int", "any.dim", "all.dim"}, over_axis(kAny));
  ops.add({"max.dim", "min.dim", "argmax", "argmin"}, over_axis(kNonEmpty));
  ops.add({"var.dim"}, over_axes(kFloatingWithAxes));
  ops.add({"aminmax"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kNonEmpty);
    return {x, Arg::keyword("dim", d.axis(x)), keepdim(d)};
  });
  // Floats only: which of two equal integers comes first is not promised, and noise cannot tell.
  ops.add({"sort", "cummax", "cummin"}, along_axis(kOrdered), kTameOperands);
  ops.add({"median.dim"}, over_axis(kOrdered), kTameOperands);
  ops.add(
      {"topk", "kthvalue"},
      [](Draw& d) -> Args {
        const Value x = d.tensor(kOrdered);
        const int64_t dim = d.axis(x);
        return {x, d.between(1, x.extent(dim).min()), dim};
      },
      kTameOperands);
  ops.add({"var.correction", "std.correction", "var_mean.correction"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kFloatingWithAxes);
    return {x, d.axes(x), Arg::keyword("correction", d.between(0, 1)), keepdim(d)};
  });
  ops.add({"linalg_vector_norm"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kFloatingWithAxes);
    return {x, d.one_of({2, 1, 3}), d.axes(x), keepdim(d)};
  });
  ops.add({"cumsum", "cumprod"}, along_axis(kAny), kInPlace | kOut);
  ops.add(
      {"_softmax", "_log_softmax"},
      [](Draw& d) { return along_axis(kFloatingWithAxes)(d) + Args{false}; }, kOut);
  ops.add({"softmax.int", "log_softmax.int", "logcumsumexp"}, along_axis(kFloatingWithAxes));
  return ops;
}

}  // namespace stridefuzz
