#include "generators/ops/families.h"

namespace stridefuzz {

Family loss_ops() {
  Family ops{.name = "losses", .weight = 3};
  ops.add(
      {"mse_loss", "smooth_l1_loss", "huber_loss", "soft_margin_loss",
       "binary_cross_entropy_with_logits"},
      [](Draw& d) -> Args {
        const Value x = d.tensor({.floating = true});
        return {x, d.new_constant(x.shape, x.dtype), Arg::keyword("reduction", d.between(0, 2))};
      });
  ops.add({"cross_entropy_loss", "nll_loss_nd"}, [](Draw& d) -> Args {
    const Value logits = d.tensor({.min_rank = 2, .floating = true, .non_empty = true});
    Shape labels = logits.shape;
    labels.erase(labels.begin() + 1);
    return {logits, d.new_indices(labels, logits.extent(1)), Arg(), d.between(0, 2)};
  });
  return ops;
}

}  // namespace stridefuzz
