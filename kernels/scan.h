#pragma once

#include "kernels/pointwise.h"

namespace stridefuzz::kernels {

// A thread walks each line, so neighbouring threads touch neighbouring memory unless the lines are
// the innermost dimension. View 0 is the output.
template <typename Access>
struct ScanBody {
  static constexpr int kPhases = 1;
  using Shared = NothingShared;

  Reduction reduction;
  Memory out;
  ElementSource<Access> in;
  Loop<int64_t, 2> lines;
  int64_t length;
  int64_t steps[2];

  SF_PORTABLE void run(int /*phase*/, Thread thread, Shared& /*shared*/) const {
    const int64_t line = int64_t{thread.block} * kBlockThreads + thread.index;
    if (line >= lines.count) return;
    const auto start = lines.at(line);
    typename Access::Number total = 0;
    for (int64_t i = 0; i < length; ++i) {
      const auto element = in.load(start.of[1] + i * steps[1]);
      total = i == 0 ? element : combine(reduction, total, element);
      Access::store(out, start.of[0] + i * steps[0], total);
    }
  }
};

template <typename Backend>
void run_scan(const Scan& call) {
  const Plan plan = make_plan(call.shape, {&call.out, &call.in.view}, ~(1U << call.dim));
  if (plan.count() == 0) return;
  with_any_type(call.precision, [&]<typename Access>(Access) {
    const ScanBody<Access> body{call.reduction,
                                {call.out.data, call.out.type},
                                ElementSource<Access>(call.in),
                                Loop<int64_t, 2>(plan),
                                call.shape.sizes[call.dim],
                                {call.out.strides[call.dim], call.in.view.strides[call.dim]}};
    launch_for_each<Backend>(body, plan.count());
  });
}

}  // namespace stridefuzz::kernels
