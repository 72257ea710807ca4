#include "generators/dice.h"

#include <numeric>

namespace stridefuzz {

Ints Dice::several(int64_t count, int64_t low, int64_t high) {
  Ints values(count);
  for (int64_t& value : values) value = between(low, high);
  return values;
}

Ints Dice::permutation(int64_t count) {
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = 0; i + 1 < count; ++i) std::swap(order[i], order[between(i, count - 1)]);
  return order;
}

Arrangement Dice::arrangement(int64_t rank, LayoutClass layout_class) {
  if (rank == 0) return {};
  const auto has = [&](LayoutClass trait) {
    return layout_class == trait || (layout_class == LayoutClass::mixed && flag());
  };
  Arrangement result{.step = Ints(rank, 1), .start = Ints(rank, 0)};
  if (has(LayoutClass::channels_last)) {
    result.order = rank == 2 ? Ints{1, 0} : channels_last_order(rank);
  } else if (has(LayoutClass::permuted)) {
    result.order = permutation(rank);
  }
  if (has(LayoutClass::sliced)) {
    const int64_t gapped = between(0, rank - 1);
    const int64_t shifted = between(0, rank - 1);
    result.step[gapped] = between(1, 3);
    result.start[shifted] = between(result.step[gapped] == 1 ? 1 : 0, 2);
  }
  if (has(LayoutClass::expanded)) {
    for (const int64_t dim : several(between(1, 2), 0, rank - 1)) result.step[dim] = 0;
  }
  return normalised(result);
}

}  // namespace stridefuzz
