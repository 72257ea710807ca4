#include "generators/blocks/blocks.h"

#include "generators/blocks/model.h"
#include "program/regions.h"

namespace stridefuzz {
namespace {

constexpr int kTriesForPart = 3;
// Attention's scores grow with the square of the time.
constexpr int64_t kMostTimeForProducts = 200;
constexpr int64_t kMostElementsForProducts = 1 << 17;

// Only the first binding has the large sizes, so that the others cost little.
Extent batch_of(int64_t first) {
  Extent batch(first);
  batch.set(1, first == 3 ? 2 : 3);
  return batch;
}

// (batch, time, features), on both sides of the sizes at which Inductor decides otherwise: a stride
// above 1024 is padded, a longer reduction is no longer held in one block, and one of many
// thousands with few results is split. With about five million elements, rows and columns share a
// kernel.
Shape token_sizes(Draw& d) {
  static const Weighted<std::array<int64_t, 3>> kUsual{
      {{2, 8, 16}, 3},   {{3, 17, 24}, 4},  {{4, 16, 32}, 3},   {{2, 33, 40}, 3}, {{8, 8, 8}, 2},
      {{2, 64, 64}, 2},  {{4, 49, 96}, 2},  {{2, 77, 160}, 1},  {{2, 1, 256}, 1}, {{2, 5, 1030}, 2},
      {{2, 4, 1280}, 1}, {{3, 3, 4104}, 1}, {{2, 1025, 16}, 1}, {{4, 2500, 8}, 1}};
  static const std::vector<std::array<int64_t, 3>> kReal{
      {16, 512, 640}, {32, 197, 848}, {12, 1371, 320}, {10, 512, 1032}};
  const auto [batch, time, features] =
      d.sometimes(d.variety().real_size) ? d.one_of(kReal) : d.weighted(kUsual);
  return {batch_of(batch), time, features};
}

Value first_tokens(Model& m) {
  const Shape shape = token_sizes(m.d);
  if (m.d.chance(80))
    return m.activations(shape, {.order = m.d.chance(15) ? Ints{1, 0, 2} : Ints{}});
  constexpr int64_t kWords = 37;
  const Value words = m.d.new_indices({shape[0], shape[1]}, kWords);
  const Value x = m.call("embedding", {m.weight({kWords, shape[2]}), words, m.d.one_of({-1, 0})});
  return m.add(x, m.weight({shape[1], shape[2]}));
}

Value first_images(Model& m) {
  const int64_t side = m.d.one_of({6, 7, 8, 14, 17, 33});
  const Shape shape{batch_of(m.d.one_of({2, 4})), m.d.one_of({4, 8, 12, 16, 20}), side,
                    m.d.chance(70) ? side : side + 2};
  return m.activations(shape, {.order = m.d.flag() ? channels_last_order(4) : Ints{}});
}

Value checkpointed(Model& m, Part part, const Value& x) {
  const Value inner = m.call(op_of({RegionKind::checkpoint, Delimiter::Part::begin}), {x});
  const Value result = part(m, inner);
  return m.d.call(op_of({RegionKind::checkpoint, Delimiter::Part::end}), {result});
}

// The stream stays as it is if no part fits.
Value after_one_of(const Weighted<Part>& parts, Model& m, Value x) {
  m.remember(x);
  for (int i = 0; i < kTriesForPart; ++i) {
    const Part part = m.d.weighted(parts);
    const bool recomputes = m.trains() && &parts != &last_parts() && m.d.chance(8);
    if (m.d.attempt([&] { x = recomputes ? checkpointed(m, part, x) : part(m, x); })) break;
  }
  return x;
}

}  // namespace

void add_blocks(Draw& d) {
  Model m(d);
  Value x;
  if (d.chance(25)) {
    x = first_images(m);
    for (int64_t left = d.between(1, 3); left > 0; --left) x = after_one_of(image_parts(), m, x);
    if (d.chance(60)) return;
    x = m.call("transpose.int", {m.call("flatten.using_ints", {x, 2}), 1, 2});
  } else {
    x = first_tokens(m);
  }
  const bool is_real = numel(x.shape).max() > 8 * kMostElementsForProducts;
  for (int64_t left = d.between(1, is_real ? 2 : 3); left > 0; --left) {
    const bool takes_products = x.extent(1).max() <= kMostTimeForProducts &&
                                numel(x.shape).max() <= kMostElementsForProducts;
    x = after_one_of(takes_products && d.chance(35) ? heavy_token_parts() : light_token_parts(), m,
                     x);
  }
  if (d.chance(40)) after_one_of(last_parts(), m, x);
}

}  // namespace stridefuzz
