#pragma once

#include "kernels/pointwise.h"

namespace stridefuzz::kernels {

// An element depends only on the seed and its offset, so overlapping views are filled consistently.
template <typename Index>
struct FillBody {
  static constexpr int kPhases = 1;
  using Shared = NothingShared;

  Memory out;
  Loop<Index, 1> loop;
  Fill::Distribution distribution;
  double low;
  double high;
  uint64_t seed;

  // The finaliser of SplitMix64.
  static SF_PORTABLE uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  SF_PORTABLE void run(int /*phase*/, Thread thread, Shared& /*shared*/) const {
    const Index number = Index(thread.block) * kBlockThreads + thread.index;
    if (number >= loop.count) return;
    const Index offset = loop.at(number).of[0];
    const uint64_t bits = scramble(scramble(seed + 1) + uint64_t(offset) * 0x9E3779B97F4A7C15);
    const double first = (static_cast<uint32_t>(bits) + 0.5) * 0x1p-32;
    const double second = static_cast<uint32_t>(bits >> 32) * 0x1p-32;
    const double value = distribution == Fill::Distribution::uniform
                             ? low + first * (high - low)
                             : sqrt(-2 * log(first)) * cos(2 * M_PI * second);
    AnyType<double>::store(out, offset, out.type >= Type::int64 ? floor(value) : value);
  }
};

template <typename Backend>
void run_fill(const Fill& call) {
  constexpr int64_t kIntegerPoison = 0x55;
  const Type type = call.view.type;
  run_pointwise<Backend>({.precision = type >= Type::int64 ? Precision::int64 : Precision::float32,
                          .shape = {1, {call.buffer_size}},
                          .out = {call.buffer, type, {1}},
                          .operands = {Operand{.real = NAN, .integer = kIntegerPoison}}});
  const Plan plan = make_plan(call.shape, {&call.view});
  if (plan.count() == 0) return;
  with_index_type(plan.fits_32_bits(), [&]<typename Index>(Index) {
    const FillBody<Index> body{{call.view.data, type},
                               Loop<Index, 1>(plan),
                               call.distribution,
                               call.low,
                               call.high,
                               call.seed};
    launch_for_each<Backend>(body, plan.count());
  });
}

}  // namespace stridefuzz::kernels
