#pragma once

#include <algorithm>
#include <vector>

#include "kernels/arithmetic.h"
#include "kernels/loop.h"

namespace stridefuzz::kernels {

// Compares many pairs of tensors in one launch. Each pair has a run of blocks to itself.
template <typename Index>
struct CompareBody {
  static constexpr int kPhases = 2;
  static constexpr uint32_t kPerThread = 8;

  struct Job {
    uint32_t first_block;
    uint32_t pair;
    Memory expected;
    Memory actual;
    double rtol;
    double atol;
    Loop<Index, 2> loop;
  };
  struct Shared {
    const Job* job;
  };

  const Job* jobs;
  uint32_t job_count;
  uint32_t threads;
  unsigned long long* counts;  // The type that atomicAdd takes.

  SF_PORTABLE void run(int phase, Thread thread, Shared& shared) const {
    if (phase == 0) {
      if (thread.index == 0) shared.job = job_of(thread.block);
      return;
    }
    const Job& job = *shared.job;
    Index number = Index(thread.block - job.first_block) * threads * kPerThread + thread.index;
    unsigned long long found = 0;
    for (uint32_t k = 0; k < kPerThread && number < job.loop.count; ++k, number += threads) {
      const auto at = job.loop.at(number);
      found += is_close(job, at.of[0], at.of[1]) ? 0 : 1;
    }
    if (found == 0) return;
#ifdef __CUDA_ARCH__
    atomicAdd(counts + job.pair, found);
#else
    counts[job.pair] += found;
#endif
  }

  SF_PORTABLE const Job* job_of(uint32_t block) const {
    uint32_t low = 0;
    for (uint32_t high = job_count; high - low > 1;) {
      const uint32_t middle = (low + high) / 2;
      (jobs[middle].first_block <= block ? low : high) = middle;
    }
    return jobs + low;
  }

  static SF_PORTABLE bool is_close(const Job& job, Index left, Index right) {
    if (job.expected.type == Type::int64 && job.actual.type == Type::int64) {
      return AnyType<int64_t>::load(job.expected, left) ==
             AnyType<int64_t>::load(job.actual, right);
    }
    const double expected = AnyType<double>::load(job.expected, left);
    const double actual = AnyType<double>::load(job.actual, right);
    if (expected == actual || (is_nan(expected) && is_nan(actual))) return true;
    const double distance = fabs(expected - actual);
    return distance < HUGE_VAL && distance <= job.atol + job.rtol * fabs(expected);
  }
};

template <typename Backend>
std::vector<uint64_t> run_compare(std::span<const Pair> pairs) {
  std::vector<Plan> plans;
  plans.reserve(pairs.size());
  int64_t largest = 0;
  for (const Pair& pair : pairs) {
    plans.push_back(make_plan(pair.shape, {&pair.expected, &pair.actual}));
    largest = std::max(largest, plans.back().count());
  }
  std::vector<uint64_t> counts(pairs.size());
  if (largest == 0) return counts;
  with_index_type(std::ranges::all_of(plans, &Plan::fits_32_bits), [&]<typename Index>(Index) {
    using Body = CompareBody<Index>;
    const int64_t threads = std::min<int64_t>(ceil_div(largest, Body::kPerThread), kBlockThreads);
    std::vector<typename Body::Job> jobs;
    uint32_t blocks = 0;
    for (uint32_t i = 0; i < pairs.size(); ++i) {
      const Pair& pair = pairs[i];
      if (plans[i].count() == 0) continue;
      jobs.push_back({blocks,
                      i,
                      {pair.expected.data, pair.expected.type},
                      {pair.actual.data, pair.actual.type},
                      pair.rtol,
                      pair.atol,
                      Loop<Index, 2>(plans[i])});
      blocks += ceil_div(plans[i].count(), threads * Body::kPerThread);
    }
    typename Backend::Buffer on_device(jobs.size() * sizeof(jobs[0]));
    typename Backend::Buffer results(counts.size() * sizeof(counts[0]));
    on_device.upload(jobs.data());
    results.clear();
    Backend::launch(Body{static_cast<const typename Body::Job*>(on_device.data()),
                         static_cast<uint32_t>(jobs.size()), static_cast<uint32_t>(threads),
                         static_cast<unsigned long long*>(results.data())},
                    blocks, threads);
    results.download(counts.data());
  });
  return counts;
}

}  // namespace stridefuzz::kernels
