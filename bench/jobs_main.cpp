// How busy the guide and the schedule keep many jobs: bench-jobs [JOBS [PROGRAMS]].
// The workers are stand-ins, which sleep for as long as real ones work.

#include <fmt/format.h>

#include <atomic>
#include <thread>

#include "eager/evaluator.h"
#include "fuzz/schedule/schedule.h"
#include "fuzz/sources/guide.h"

namespace stridefuzz {
namespace {

using Timer = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr uint64_t kSeed = 1;
// In a default campaign, a program's checks take about this long.
constexpr Seconds kCheck{0.3};

std::vector<Target> targets() {
  return {Target::of("fake"), Target::of("aot_eager"), Target::of("inductor")};
}

struct RecordedOrder {
  std::vector<Generated> candidates;
  Seconds took;
};

// By each order's first number. A seed's orders are the same with any number of jobs.
std::map<uint64_t, RecordedOrder> record_orders(uint64_t programs) {
  const std::unique_ptr<Evaluator> evaluator = make_libtorch_evaluator();
  std::map<uint64_t, RecordedOrder> recordings;
  const auto generate = [&](const Order& order) {
    const Timer::time_point start = Timer::now();
    std::vector<Generated> all;
    while (all.size() < order.count) all.push_back(generate_one(order, all.size(), *evaluator));
    recordings[order.first] = {all, Timer::now() - start};
    return all;
  };
  Guide guide(kSeed, 0, std::chrono::seconds(2));
  guide.begin(stock_for(targets(), {}, kSeed), {});
  while (guide.next(generate, {}, programs)) {
  }
  return recordings;
}

void measure(int jobs, uint64_t programs) {
  const std::map<uint64_t, RecordedOrder> recordings = record_orders(programs);
  Guide guide(kSeed, 0, std::chrono::seconds(2));
  guide.begin(stock_for(targets(), {}, kSeed), {});
  Budget budget({});
  Schedule schedule(targets(), /*is_guided=*/true, budget);
  std::atomic<double> busy = 0;
  std::atomic<double> alive = 0;
  const auto work_for = [&](Seconds time) {
    std::this_thread::sleep_for(time);
    busy += time.count();
  };
  const auto generate = [&](const Order& order) {
    work_for(recordings.at(order.first).took);
    return recordings.at(order.first).candidates;
  };
  const auto job = [&] {
    const Timer::time_point start = Timer::now();
    while (const auto next = guide.next(generate, {}, programs)) {
      work_for(kCheck);
      schedule.offer({next->generated.program.value(), next->source}, next->generated.features, {});
    }
    alive += Seconds(Timer::now() - start).count();
  };
  {
    std::vector<std::jthread> threads(jobs);
    for (std::jthread& thread : threads) thread = std::jthread(job);
  }
  fmt::print("The workers of {} jobs were busy for {:.1f}% of the time\n", jobs,
             100 * busy / alive);
}

}  // namespace
}  // namespace stridefuzz

int main(int argc, char** argv) try {
  stridefuzz::measure(argc > 1 ? std::stoi(argv[1]) : 64, argc > 2 ? std::stoul(argv[2]) : 3000);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
