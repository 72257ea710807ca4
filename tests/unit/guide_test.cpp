#include "fuzz/sources/guide.h"

#include <future>
#include <latch>
#include <thread>

#include "fuzz/os/errors.h"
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

Stock usual_stock() {
  Stock stock = stock_for({Target::eager_checker(), Target::default_compiler()}, {}, 4);
  stock.sweeps_kernels = true;
  return stock;
}

// With stand-ins for the programs.
std::map<std::string, int> turns_of(Guide& guide, int programs) {
  std::map<std::string, int> turns;
  const auto none = [](const Order&) { return std::vector<Generated>(1); };
  for (int i = 0; i < programs; ++i) ++turns[guide.next(none, {}, UINT64_MAX).value().source->name];
  return turns;
}

template <typename Work>
void in_jobs(int count, const Work& work) {
  std::vector<std::jthread> jobs(count);
  for (std::jthread& job : jobs) job = std::jthread(work);
}

std::vector<std::string> chosen_by(int jobs) {
  std::vector<std::string> programs(150);
  Guide guide(4, 0, kEndlessPatience);
  guide.begin(usual_stock(), {});
  in_jobs(jobs, [&] {
    while (const auto next = guide.next(in_libtorch, {}, programs.size()))
      programs[next->number] = next->source->name + "\n" + to_text(next->generated.program.value());
  });
  return programs;
}

TEST(Guide, ChoosesTheSameProgramsWithAnyNumberOfJobs) {
  const std::vector<std::string> alone = chosen_by(1);
  const std::vector<std::string> together = chosen_by(64);
  for (size_t i = 0; i < alone.size(); ++i) ASSERT_EQ(together[i], alone[i]) << i;
}

TEST(Guide, TakesEveryKernelInTurnIfThatSourceIsChosen) {
  Guide guide(4, 0, kEndlessPatience);
  guide.begin(usual_stock(), {}, {"kernels"});
  std::set<std::string> ordered;
  const auto note_order = [&](const Order& order) {
    ordered.insert(order.policy.ops.begin(), order.policy.ops.end());
    return std::vector<Generated>(1);
  };
  for (int i = 0; i < 100; ++i) guide.next(note_order, {}, UINT64_MAX);
  for (const char* op : {"aten.tril.out", "aten.native_batch_norm.default", "aten.cumsum.default"})
    EXPECT_TRUE(ordered.contains(op)) << op;
  EXPECT_FALSE(ordered.contains("aten.sin.default") || ordered.contains("aten.bernoulli.default"));
}

TEST(Guide, RefusesASourceThatHasNothingToWorkWith) {
  EXPECT_THROW(Guide(4, 0, kEndlessPatience).begin(usual_stock(), {}, {"changes"}), UsageError);
}

TEST(Guide, GivesEachSourceTurnsByItsWeightAndItsBoost) {
  Guide plain(4, 0, kEndlessPatience);
  plain.begin(usual_stock(), {}, {"layouts", "rejected"});
  EXPECT_EQ(turns_of(plain, 110), (std::map<std::string, int>{{"layouts", 100}, {"rejected", 10}}));
  Guide boosted(4, 0, kEndlessPatience,
                [](const Source& x) { return x.name == "rejected" ? 10 : 1; });
  boosted.begin(usual_stock(), {}, {"layouts", "rejected"});
  EXPECT_EQ(turns_of(boosted, 180)["rejected"], 90);
}

TEST(Guide, LetsJobsGenerateSideBySide) {
  constexpr int kJobs = 64;
  Guide guide(4, 0, kEndlessPatience);
  guide.begin(usual_stock(), {});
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
  Guide guide(4, 0, std::chrono::milliseconds(20));
  guide.begin(usual_stock(), {});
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
