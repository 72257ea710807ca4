#include "tracer/rules/rewriter.h"

// The three norms are one formula over different dimensions.
namespace stridefuzz::tracer {
namespace {

struct Statistics {
  Term mean;
  Term rstd;

  Term normalise(const Term& x) const { return (x - mean) * rstd; }
};

Statistics statistics_of(const Term& x, Dims dims, const Term& eps) {
  const Term centre = mean(x, dims);
  const Term centred = x - centre;
  return {centre, 1 / sqrt(mean(centred * centred, dims) + eps)};
}

Terms forward(const Term& x, const Statistics& statistics, const Term& weight, const Term& bias) {
  return {plus_if_given(statistics.normalise(x) * weight, bias), statistics.mean, statistics.rstd};
}

// The statistics were taken over `dims`, or are constants if there are none. Each parameter is
// shared along `shared`.
Terms backward(const Term& grad, const Term& x, const Statistics& statistics, const Term& weight,
               std::optional<Dims> dims, Dims shared) {
  const Term normalised = statistics.normalise(x);
  Term inner = grad * weight;
  if (dims) inner = inner - mean(inner, *dims) - normalised * mean(inner * normalised, *dims);
  return {inner * statistics.rstd, sum(grad * normalised, shared), sum(grad, shared)};
}

int64_t first_normalised_dim(Rewriter& r) {
  return r["input"].rank() - std::ssize(r["normalized_shape"].arg.items);
}

Terms layer_norm(Rewriter& r) {
  const Dims dims = dims_between(first_normalised_dim(r), r["input"].rank());
  return forward(r["input"], statistics_of(r["input"], dims, r["eps"]), r["weight"], r["bias"]);
}

Terms layer_norm_backward(Rewriter& r) {
  const int64_t first = first_normalised_dim(r);
  return backward(r["grad_out"], r["input"], {r["mean"], r["rstd"]}, r["weight"],
                  dims_between(first, r["input"].rank()), dims_between(0, first));
}

// A vector with an element for each channel, shaped to broadcast against the input.
Term per_channel(Rewriter& r, std::string_view name) {
  Syms sizes(r["input"].rank() - 1, Sym(1));
  sizes[0] = r["input"].sizes()[1];
  return reshape(r[name], sizes);
}

Dims all_but_channels(Rewriter& r) { return dims_between(0, r["input"].rank()) & ~Dims{2}; }

Statistics running_statistics(Rewriter& r) {
  return {per_channel(r, "running_mean"), 1 / sqrt(per_channel(r, "running_var") + r["eps"])};
}

Terms batch_norm(Rewriter& r) {
  const bool training = r.flag("training");
  if (training == bool(r["running_mean"])) return {};  // It would update them, or it lacks them.
  return forward(
      r["input"],
      training ? statistics_of(r["input"], all_but_channels(r), r["eps"]) : running_statistics(r),
      per_channel(r, "weight"), per_channel(r, "bias"));
}

Terms batch_norm_backward(Rewriter& r) {
  const bool training = r.flag("train");
  if (!r[training ? "save_mean" : "running_mean"]) return {};
  const Statistics statistics =
      training ? Statistics{per_channel(r, "save_mean"), per_channel(r, "save_invstd")}
               : running_statistics(r);
  return backward(r["grad_out"], r["input"], statistics, per_channel(r, "weight"),
                  training ? std::optional(all_but_channels(r)) : std::nullopt,
                  all_but_channels(r));
}

// Group norm sees its input as [batch, group, channel of the group, position].
struct Groups {
  static constexpr Dims kWithin = dims_between(2, 4);
  static constexpr Dims kBatchAndPosition = 0b1001;

  Syms input;
  Syms parameter;
  Syms statistic;

  explicit Groups(Rewriter& r) {
    const Sym groups = r["group"].arg.integer;
    const Sym members = r["C"].arg.integer / groups;
    input = {r["N"].arg.integer, groups, members, r["HxW"].arg.integer};
    parameter = {groups, members, 1};
    statistic = {input[0], groups, 1, 1};
  }
};

Terms group_norm(Rewriter& r) {
  const Groups sizes(r);
  const Term x = reshape(r["input"], sizes.input);
  return forward(x, statistics_of(x, Groups::kWithin, r["eps"]),
                 reshape(r["weight"], sizes.parameter), reshape(r["bias"], sizes.parameter));
}

Terms group_norm_backward(Rewriter& r) {
  const Groups sizes(r);
  return backward(reshape(r["grad_out"], sizes.input), reshape(r["input"], sizes.input),
                  {reshape(r["mean"], sizes.statistic), reshape(r["rstd"], sizes.statistic)},
                  reshape(r["weight"], sizes.parameter), Groups::kWithin,
                  Groups::kBatchAndPosition);
}

}  // namespace

void add_norm_rules(RuleTable& table) {
  table.add({"native_layer_norm"}, layer_norm);
  table.add({"native_layer_norm_backward"}, layer_norm_backward);
  table.add({"native_batch_norm", "_native_batch_norm_legit.no_stats"}, batch_norm);
  table.add({"native_batch_norm_backward"}, batch_norm_backward);
  table.add({"native_group_norm"}, group_norm);
  table.add({"native_group_norm_backward"}, group_norm_backward);
}

}  // namespace stridefuzz::tracer
