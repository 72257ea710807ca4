#pragma once

#include "kernels/pointwise.h"

namespace stridefuzz::kernels {

SF_PORTABLE bool is_integral(Type type) {
  return type != Type::float32 && type != Type::float64 && type != Type::float16 &&
         type != Type::bfloat16;
}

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

  // Three uniform numbers add up to mean 0 and variance 1, at a tenth of a true normal's cost.
  static SF_PORTABLE double bell(uint64_t bits) {
    constexpr uint64_t kPart = (1U << 21) - 1;
    const auto sum =
        static_cast<uint32_t>((bits & kPart) + (bits >> 21 & kPart) + (bits >> 42 & kPart));
    return (sum + 1.5) * 0x1p-20 - 3;
  }

  SF_PORTABLE void run(int /*phase*/, Thread thread, Shared& /*shared*/) const {
    const Index number = Index(thread.block) * kBlockThreads + thread.index;
    if (number >= loop.count) return;
    const Index offset = loop.at(number).of[0];
    const uint64_t bits = scramble(scramble(seed + 1) + uint64_t(offset) * 0x9E3779B97F4A7C15);
    const double value = distribution == Fill::Distribution::uniform
                             ? low + static_cast<double>(bits >> 11) * 0x1p-53 * (high - low)
                             : bell(bits);
    AnyType<double>::store(out, offset, is_integral(out.type) ? floor(value) : value);
  }
};

template <typename Backend>
void run_fill(const Fill& call) {
  constexpr int64_t kIntegerPoison = 0x55;
  const Type type = call.view.type;
  run_pointwise<Backend>({.precision = is_integral(type) ? Precision::int64 : Precision::float32,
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
