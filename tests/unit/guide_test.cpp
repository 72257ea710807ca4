#include "fuzz/search/guide.h"

#include <future>
#include <latch>
#include <thread>

#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

constexpr std::chrono::hours kEndlessPatience{1};

std::vector<Generated> in_libtorch(const Order& order) {
  static std::mutex one_evaluator;
  const std::lock_guard lock(one_evaluator);
  std::vector<Generated> all;
  while (all.size() < order.count) all.push_back(generate_one(order, all.size(), libtorch()));
  return all;
}

template <typename Work>
void in_jobs(int count, const Work& work) {
  std::vector<std::jthread> jobs(count);
  for (std::jthread& job : jobs) job = std::jthread(work);
}

std::vector<Program> chosen_by(int jobs) {
  std::vector<Program> programs(150);
  Guide guide(4, /*is_guided=*/true, 0, kEndlessPatience);
  in_jobs(jobs, [&] {
    while (const auto next = guide.next(in_libtorch, {}, programs.size()))
      programs[next->number] = next->generated.program.value();
  });
  return programs;
}

TEST(Guide, ChoosesTheSameProgramsWithAnyNumberOfJobs) { EXPECT_EQ(chosen_by(64), chosen_by(1)); }

TEST(Guide, BeginsAHuntWithEveryKernelInTurn) {
  Guide guide(4, /*is_guided=*/true, 0, kEndlessPatience);
  guide.hunt_wrong_values();
  std::set<std::string> ordered;
  const auto note_order = [&](const Order& order) {
    if (order.policy.calls_each_op)
      ordered.insert(order.policy.ops.begin(), order.policy.ops.end());
    return std::vector<Generated>(1);
  };
  for (int i = 0; i < 100; ++i) guide.next(note_order, {}, UINT64_MAX);
  for (const char* op : {"aten.tril.out", "aten.native_batch_norm.default", "aten.cumsum.default"})
    EXPECT_TRUE(ordered.contains(op)) << op;
  EXPECT_FALSE(ordered.contains("aten.sin.default") || ordered.contains("aten.bernoulli.default"));

  std::map<Theme, int> later;
  for (int i = 0; i < 1000; ++i) ++later[guide.next(note_order, {}, UINT64_MAX).value().theme];
  EXPECT_LT(later[Theme::kernels], 250);
  EXPECT_GT(later[Theme::numerics], 100);
}

TEST(Guide, LetsJobsGenerateSideBySide) {
  constexpr int kJobs = 64;
  Guide guide(4, /*is_guided=*/true, 0, kEndlessPatience);
  guide.take_turns({Theme::arguments});
  std::mutex mutex;
  std::condition_variable changed;
  int generating = 0;
  std::atomic<int> met = 0;
  // The others wait for their parents, which are among the programs before them.
  const auto meets_most = [&](const Order&) {
    std::unique_lock lock(mutex);
    ++generating;
    changed.notify_all();
    met +=
        changed.wait_for(lock, std::chrono::seconds(30), [&] { return generating >= 56; }) ? 1 : 0;
    return std::vector<Generated>(1);
  };
  in_jobs(kJobs, [&] { guide.next(meets_most, {}, kJobs); });
  EXPECT_EQ(met, kJobs);
}

TEST(Guide, GoesOnWithoutAJobThatHangsOrFails) {
  Guide guide(4, /*is_guided=*/true, 0, std::chrono::milliseconds(20));
  std::latch has_hung(1);
  std::latch wakes(1);
  auto hung = std::async(std::launch::async, [&] {
    const auto hangs = [&](const Order& order) {
      has_hung.count_down();
      wakes.wait();
      return in_libtorch(order);
    };
    return guide.next(hangs, {}, 9);
  });
  has_hung.wait();
  const auto fails = [](const Order&) -> std::vector<Generated> { throw std::domain_error(""); };
  EXPECT_THROW(guide.next(fails, {}, 9), std::domain_error);
  EXPECT_EQ(guide.next(in_libtorch, {}, 9).value().number, 2U);
  wakes.count_down();
  EXPECT_EQ(hung.get().value().number, 0U);
}

}  // namespace
}  // namespace stridefuzz
