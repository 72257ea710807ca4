#pragma once

#include <initializer_list>

#include "kernels/elements.h"

// Index arithmetic: from the number of an element to its offset in each of several views.
namespace stridefuzz::kernels {

inline constexpr int kMaxViews = kMaxOperands + 1;

struct Dim {
  int64_t size = 1;
  std::array<int64_t, kMaxViews> strides{};
};

// Nested loops, innermost first. There is always at least one.
struct Plan {
  int rank = 0;
  std::array<Dim, kMaxRank> dims;

  int64_t count() const;
  // Whether the count and all offsets are below 2^31.
  bool fits_32_bits() const;
  Plan without(int dim) const;
};

// The fewest loops over the dimensions whose bit is set, in the first view's memory order.
Plan make_plan(const Shape& shape, std::initializer_list<const View*> views,
               uint32_t dimensions = ~0U);

template <typename Index>
struct Divisor {
  Index value = 1;

  Divisor() = default;
  explicit Divisor(Index divisor) : value(divisor) {}
  SF_PORTABLE Index divide(Index number) const { return number / value; }
};

// A multiplication and a shift in place of a division, exact for numbers below 2^31.
template <>
struct Divisor<uint32_t> {
  uint32_t value = 1;
  uint32_t multiplier = 1U << 31;
  uint32_t shift = 31;

  Divisor() = default;
  explicit Divisor(uint32_t divisor) : value(divisor) {
    while ((uint64_t{1} << (shift - 31)) < divisor) ++shift;
    multiplier = static_cast<uint32_t>(((uint64_t{1} << shift) + divisor - 1) / divisor);
  }
  SF_PORTABLE uint32_t divide(uint32_t number) const {
    return static_cast<uint32_t>(uint64_t{number} * multiplier >> shift);
  }
};

// A plan as a kernel holds it. The plan's count must not be 0.
template <typename Index, int Views>
struct Loop {
  struct Offsets {
    Index of[Views];
  };

  int rank = 1;
  Index count = 0;
  Divisor<Index> sizes[kMaxRank];
  Index strides[kMaxRank][Views] = {};

  Loop() = default;
  explicit Loop(const Plan& plan) : rank(plan.rank), count(static_cast<Index>(plan.count())) {
    for (int dim = 0; dim < rank; ++dim) {
      sizes[dim] = Divisor<Index>(static_cast<Index>(plan.dims[dim].size));
      for (int view = 0; view < Views; ++view) {
        strides[dim][view] = static_cast<Index>(plan.dims[dim].strides[view]);
      }
    }
  }

  SF_PORTABLE Offsets at(Index number) const {
    Offsets offsets{};
    for (int dim = 0; dim < rank; ++dim) {
      const Index outer = dim + 1 < rank ? sizes[dim].divide(number) : 0;
      const Index position = number - outer * sizes[dim].value;
      SF_UNROLL
      for (int view = 0; view < Views; ++view) offsets.of[view] += position * strides[dim][view];
      number = outer;
    }
    return offsets;
  }
};

template <typename Action>
void with_index_type(bool fits_32_bits, const Action& action) {
  if (fits_32_bits) return action(uint32_t());
  action(int64_t());
}

// A kernel's body has `kPhases`, a type `Shared`, and `run(phase, thread, shared)`. Every thread of
// a block ends a phase before any begins the next, and only `shared` carries over.
struct Thread {
  uint32_t block;
  uint32_t index;
};

inline constexpr uint32_t kBlockThreads = 256;

struct NothingShared {};

constexpr int64_t ceil_div(int64_t count, int64_t group) { return (count + group - 1) / group; }

}  // namespace stridefuzz::kernels
