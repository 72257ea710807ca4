#pragma once

#include "kernels/pointwise.h"

// Gather and scatter. The views of a plan are the output, the index and the source.
namespace stridefuzz::kernels {

template <typename Access, typename Index>
struct GatherBody {
  static constexpr int kPhases = 1;
  using Shared = NothingShared;

  Memory out;
  Memory indices;
  Memory source;
  Loop<Index, 3> loop;
  int64_t step;
  int64_t bound;

  SF_PORTABLE void run(int /*phase*/, Thread thread, Shared& /*shared*/) const {
    const Index number = Index(thread.block) * kBlockThreads + thread.index;
    if (number >= loop.count) return;
    const auto at = loop.at(number);
    const int64_t index = AnyType<int64_t>::load(indices, at.of[1]);
    const bool is_inside = index >= 0 && index < bound;
    Access::store(out, at.of[0], is_inside ? Access::load(source, at.of[2] + index * step) : 0);
  }
};

// A thread has a whole line to itself. So it needs no atomics, and an index that is there twice
// gives the same result each time.
template <typename Access>
struct ScatterBody {
  static constexpr int kPhases = 1;
  using Shared = NothingShared;

  bool replaces;
  Reduction reduction;
  Memory out;
  Memory indices;
  ElementSource<Access> source;
  Loop<int64_t, 3> lines;
  int64_t length;
  int64_t steps[3];
  int64_t bound;

  SF_PORTABLE void run(int /*phase*/, Thread thread, Shared& /*shared*/) const {
    const int64_t line = int64_t{thread.block} * kBlockThreads + thread.index;
    if (line >= lines.count) return;
    const auto start = lines.at(line);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t index = AnyType<int64_t>::load(indices, start.of[1] + i * steps[1]);
      if (index < 0 || index >= bound) continue;
      const int64_t target = start.of[0] + index * steps[0];
      const auto element = source.load(start.of[2] + i * steps[2]);
      Access::store(out, target,
                    replaces ? element : combine(reduction, Access::load(out, target), element));
    }
  }
};

template <typename Backend>
void run_gather(const Gather& call) {
  const Plan plan = make_plan(call.shape, {&call.out, &call.index, &call.source});
  if (plan.count() == 0) return;
  with_any_type(call.precision, [&]<typename Access>(Access) {
    with_index_type(plan.fits_32_bits(), [&]<typename Index>(Index) {
      const GatherBody<Access, Index> body{{call.out.data, call.out.type},
                                           {call.index.data, call.index.type},
                                           {call.source.data, call.source.type},
                                           Loop<Index, 3>(plan),
                                           call.step,
                                           call.bound};
      launch_for_each<Backend>(body, plan.count());
    });
  });
}

template <typename Backend>
void run_scatter(const Scatter& call) {
  const int dim = call.dim;
  const Plan plan =
      make_plan(call.shape, {&call.out, &call.index, &call.source.view}, ~(1U << dim));
  if (plan.count() == 0) return;
  with_any_type(call.precision, [&]<typename Access>(Access) {
    const ScatterBody<Access> body{
        !call.reduction,
        call.reduction.value_or(Reduction::sum),
        {call.out.data, call.out.type},
        {call.index.data, call.index.type},
        ElementSource<Access>(call.source),
        Loop<int64_t, 3>(plan),
        call.shape.sizes[dim],
        {call.out.strides[dim], call.index.strides[dim], call.source.view.strides[dim]},
        call.bound};
    launch_for_each<Backend>(body, plan.count());
  });
}

}  // namespace stridefuzz::kernels
