#include "tracer/rules/rewriter.h"

namespace stridefuzz::tracer {
namespace {

// at::Reduction.
enum Summary : uint8_t { kEach, kMean, kSum };

int64_t summary_of(Rewriter& r) { return r["reduction"].arg.integer.specialise(); }

// Of the difference between the operand and the target.
using Formula = Term (*)(Rewriter& r, const Term& difference);

void add_loss(RuleTable& table, const std::string& name, Formula loss, Formula slope) {
  table.add({name}, [loss](Rewriter& r) -> Terms {
    const Term each = loss(r, r["self"] - r["target"]);
    const Dims all = dims_between(0, each.rank());
    return {summary_of(r) == kEach   ? each
            : summary_of(r) == kMean ? mean(each, all)
                                     : sum(each, all)};
  });
  table.add({name + "_backward"}, [slope](Rewriter& r) -> Terms {
    const Term each = slope(r, r["self"] - r["target"]) * r["grad_output"];
    return {summary_of(r) == kMean ? each / r.number(numel(r["self"].sizes())) : each};
  });
}

}  // namespace

void add_loss_rules(RuleTable& table) {
  add_loss(
      table, "mse_loss", [](Rewriter&, const Term& x) { return x * x; },
      [](Rewriter&, const Term& x) { return 2 * x; });
  add_loss(
      table, "huber_loss",
      [](Rewriter& r, const Term& x) {
        return where(abs(x) < r["delta"], 0.5 * x * x, (abs(x) - 0.5 * r["delta"]) * r["delta"]);
      },
      [](Rewriter& r, const Term& x) { return minimum(maximum(x, -r["delta"]), r["delta"]); });
  add_loss(
      table, "smooth_l1_loss",
      [](Rewriter& r, const Term& x) {
        return where(abs(x) < r["beta"], 0.5 * x * x / r["beta"], abs(x) - 0.5 * r["beta"]);
      },
      [](Rewriter& r, const Term& x) { return where(abs(x) < r["beta"], x / r["beta"], sign(x)); });
}

}  // namespace stridefuzz::tracer
