#pragma once

#include <algorithm>
#include <bit>

#include "kernels/arithmetic.h"
#include "kernels/loop.h"

// Reductions. Several threads, its lanes, share each result, and a long reduction is cut into
// parts that a second launch combines.
namespace stridefuzz::kernels {

// A way to read what is reduced. It has a `count` of items, each of which `load` reads as an
// `Item`, and `fold` adds to a total.

// Elements at any places.
template <typename Access, typename Index>
struct AnyElements {
  using Number = typename Access::Number;
  using Item = Number;

  Index count;
  Loop<Index, 1> loop;

  explicit AnyElements(const Plan& reduced)
      : count(static_cast<Index>(reduced.count())),
        loop(count == 0 ? Loop<Index, 1>() : Loop<Index, 1>(reduced)) {}
  SF_PORTABLE Item load(Memory in, Index base, Index number) const {
    return Access::load(in, base + loop.at(number).of[0]);
  }
  static SF_PORTABLE Number fold(Reduction reduction, Number total, Item item) {
    return combine(reduction, total, item);
  }
};

// Elements in one line, whose places need no division.
template <typename Access>
struct ElementsInLine {
  using Number = typename Access::Number;
  using Item = Number;

  uint32_t count;
  uint32_t stride;

  explicit ElementsInLine(const Plan& reduced)
      : count(reduced.count()), stride(reduced.dims[0].strides[0]) {}
  SF_PORTABLE Item load(Memory in, uint32_t base, uint32_t number) const {
    return Access::load(in, base + number * stride);
  }
  static SF_PORTABLE Number fold(Reduction reduction, Number total, Item item) {
    return combine(reduction, total, item);
  }
};

// One dense line that is made of whole, aligned vectors.
template <typename Access>
struct VectorsInLine {
  using Number = typename Access::Number;
  using Item = Vector<typename Access::Element>;

  uint32_t count;

  static bool suits(Memory in, const Plan& kept, const Plan& reduced) {
    const auto is_aligned = [](const Dim& dim) { return dim.strides[0] % Item::kWidth == 0; };
    return reduced.dims[0].strides[0] == 1 && reduced.count() % Item::kWidth == 0 &&
           reinterpret_cast<uintptr_t>(in.data) % sizeof(Item) == 0 &&
           std::all_of(kept.dims.begin(), kept.dims.begin() + kept.rank, is_aligned);
  }

  explicit VectorsInLine(const Plan& reduced) : count(reduced.count() / Item::kWidth) {}
  SF_PORTABLE Item load(Memory in, uint32_t base, uint32_t number) const {
    return Item::at(in, base + number * Item::kWidth);
  }
  static SF_PORTABLE Number fold(Reduction reduction, Number total, const Item& item) {
    SF_UNROLL
    for (int k = 0; k < Item::kWidth; ++k)
      total = combine(reduction, total, convert<Number>(item.elements[k]));
    return total;
  }
};

template <typename Items, typename Index>
struct ReduceBody {
  static constexpr int kPhases = 3;
  static constexpr uint32_t kGroups = 16;  // The lanes are combined into so many, then into one.
  static constexpr int kLoadsInFlight = 4;
  using Number = typename Items::Number;

  struct Shared {
    Number partial[kBlockThreads];
  };

  Reduction reduction;
  Number identity;
  Memory in;
  Memory out;
  Loop<Index, 2> kept;  // Over the input and the output.
  Items items;
  uint32_t lanes;
  uint32_t results_per_block;
  bool lanes_are_neighbours;  // So that neighbouring threads read neighbouring memory.
  uint32_t parts;             // Part p of a result is stored kept.count * p further on.

  SF_PORTABLE void run(int phase, Thread thread, Shared& shared) const {
    const uint32_t lane =
        lanes_are_neighbours ? thread.index % lanes : thread.index / results_per_block;
    if (phase > 0 && lane >= (phase == 1 ? kGroups : 1)) return;
    const uint32_t slot =
        lanes_are_neighbours ? thread.index / lanes : thread.index % results_per_block;
    const uint32_t part = thread.block % parts;
    const Index result = Index(thread.block / parts) * results_per_block + slot;
    if (result >= kept.count) return;
    Number* partial = shared.partial + slot * lanes;
    if (phase == 0) {
      partial[lane] = gather(kept.at(result).of[0], Index(part) * lanes + lane);
      return;
    }
    const uint32_t step = phase == 1 ? kGroups : 1;
    const uint32_t end = phase == 1 || lanes < kGroups ? lanes : kGroups;
    for (uint32_t other = lane + step; other < end; other += step) {
      partial[lane] = combine(reduction, partial[lane], partial[other]);
    }
    if (phase == 2) {
      AnyType<Number>::store(out, kept.at(result).of[1] + kept.count * part, partial[0]);
    }
  }

  SF_PORTABLE Number gather(Index base, Index first) const {
    const Index step = Index(parts) * lanes;
    Number total = identity;
    Index number = first;
    for (; number + (kLoadsInFlight - 1) * step < items.count; number += kLoadsInFlight * step) {
      typename Items::Item loaded[kLoadsInFlight];
      SF_UNROLL
      for (int k = 0; k < kLoadsInFlight; ++k) loaded[k] = items.load(in, base, number + k * step);
      SF_UNROLL
      for (int k = 0; k < kLoadsInFlight; ++k) total = Items::fold(reduction, total, loaded[k]);
    }
    for (; number < items.count; number += step)
      total = Items::fold(reduction, total, items.load(in, base, number));
    return total;
  }
};

// How the work of one reduction is spread over threads.
struct Spread {
  static constexpr int64_t kWarp = 32;
  static constexpr int64_t kWorkPerLane = 16;
  static constexpr int64_t kEnoughBlocks = 2048;  // To fill the largest GPU about twice.

  bool lanes_are_neighbours;
  int64_t lanes;
  int64_t results_per_block;
  int64_t blocks_per_part;
  int64_t parts;

  Spread(const Plan& kept, const Plan& reduced)
      : lanes_are_neighbours(kept.count() == 1 ||
                             reduced.dims[0].strides[0] < kept.dims[0].strides[0]) {
    const int64_t most_lanes =
        kBlockThreads / (lanes_are_neighbours ? 1 : std::min(kept.count(), kWarp));
    const uint64_t wanted = std::clamp<int64_t>(reduced.count() / kWorkPerLane, 1, most_lanes);
    lanes = static_cast<int64_t>(std::bit_floor(wanted));
    results_per_block = std::min(kBlockThreads / lanes, kept.count());
    blocks_per_part = ceil_div(kept.count(), results_per_block);
    parts = std::max<int64_t>(
        1, std::min(kEnoughBlocks / blocks_per_part, reduced.count() / (2 * lanes * kWorkPerLane)));
  }
};

template <typename Backend, typename Items, typename Index>
void launch_reduce(Reduction reduction, Memory in, Memory out, const Plan& kept,
                   const Plan& reduced, const Spread& spread) {
  const ReduceBody<Items, Index> body{reduction,
                                      identity_of<typename Items::Number>(reduction),
                                      in,
                                      out,
                                      Loop<Index, 2>(kept),
                                      Items(reduced),
                                      static_cast<uint32_t>(spread.lanes),
                                      static_cast<uint32_t>(spread.results_per_block),
                                      spread.lanes_are_neighbours,
                                      static_cast<uint32_t>(spread.parts)};
  Backend::launch(body, spread.blocks_per_part * spread.parts,
                  spread.lanes * spread.results_per_block);
}

template <typename Backend>
void reduce_once(const Reduce& call, Memory in, Memory out, const Plan& kept, const Plan& reduced,
                 const Spread& spread) {
  const bool is_small = kept.fits_32_bits() && reduced.fits_32_bits();
  const bool done =
      is_small && with_one_type(in.type, call.precision, [&]<typename Access>(Access) {
        auto* launch = launch_reduce<Backend, AnyElements<Access, uint32_t>, uint32_t>;
        if (reduced.rank == 1) {
          launch = VectorsInLine<Access>::suits(in, kept, reduced)
                       ? launch_reduce<Backend, VectorsInLine<Access>, uint32_t>
                       : launch_reduce<Backend, ElementsInLine<Access>, uint32_t>;
        }
        launch(call.reduction, in, out, kept, reduced, spread);
        return true;
      });
  if (done) return;
  with_any_type(call.precision, [&]<typename Access>(Access) {
    with_index_type(is_small, [&]<typename Index>(Index) {
      launch_reduce<Backend, AnyElements<Access, Index>, Index>(call.reduction, in, out, kept,
                                                                reduced, spread);
    });
  });
}

template <typename Backend>
void run_reduce(const Reduce& call) {
  const Plan kept = make_plan(call.shape, {&call.in, &call.out}, ~call.reduced);
  const Plan reduced = make_plan(call.shape, {&call.in}, call.reduced);
  if (kept.count() == 0) return;
  const Memory in{call.in.data, call.in.type};
  const Memory out{call.out.data, call.out.type};
  const Spread spread(kept, reduced);
  if (spread.parts == 1) return reduce_once<Backend>(call, in, out, kept, reduced, spread);

  const Type type = call.precision == Precision::int64     ? Type::int64
                    : call.precision == Precision::float32 ? Type::float32
                                                           : Type::float64;
  const typename Backend::Buffer parts(spread.parts * kept.count() * size_of(type));
  Plan into_parts = kept;
  Plan from_parts = kept;
  int64_t dense_stride = 1;
  for (int dim = 0; dim < kept.rank; ++dim) {
    into_parts.dims[dim].strides[1] = from_parts.dims[dim].strides[0] = dense_stride;
    dense_stride *= kept.dims[dim].size;
  }
  reduce_once<Backend>(call, in, {parts.data(), type}, into_parts, reduced, spread);
  const Plan over_parts{1, {Dim{spread.parts, {kept.count()}}}};
  Spread last(from_parts, over_parts);
  last.parts = 1;
  reduce_once<Backend>(call, {parts.data(), type}, out, from_parts, over_parts, last);
}

}  // namespace stridefuzz::kernels
