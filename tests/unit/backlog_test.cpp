#include "fuzz/campaign/backlog.h"

#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

using Seconds = Backlog::Seconds;

Verdict verdict_with(const std::vector<Kind>& kinds, std::string_view pipeline = "inductor") {
  Verdict verdict;
  for (const Kind kind : kinds)
    verdict.hits.push_back({.cause = {.kind = kind}, .target = Target::of(pipeline)});
  return verdict;
}

TEST(Backlog, TakesOnlyInductorsWrongLayouts) {
  EXPECT_TRUE(Backlog::takes(verdict_with({Kind::stride, Kind::alias})));
  EXPECT_FALSE(Backlog::takes(verdict_with({Kind::stride, Kind::value})));
  EXPECT_FALSE(Backlog::takes(verdict_with({Kind::error})));
  EXPECT_FALSE(Backlog::takes(verdict_with({Kind::stride}, "fake")));
  EXPECT_FALSE(Backlog::takes(verdict_with({})));
}

TEST(Backlog, GivesTheFirstAtOnceAndTheNextWhenItsShareAllows) {
  Backlog backlog;
  for (const Kind kind : {Kind::stride, Kind::alias}) backlog.add(verdict_with({kind}));
  EXPECT_EQ(backlog.next(Seconds(0)).value().hits[0].cause.kind, Kind::stride);
  backlog.charge(Seconds(40));
  EXPECT_FALSE(backlog.next(Seconds(100)));
  EXPECT_EQ(backlog.next(Seconds(1000)).value().hits[0].cause.kind, Kind::alias);
}

TEST(Backlog, IsBoundedAndLosesNothing) {
  Backlog backlog;
  size_t handed_back = 0;
  for (int i = 0; i < 1000; ++i) handed_back += backlog.add(verdict_with({Kind::stride})) ? 1 : 0;
  EXPECT_GT(handed_back, 0U);
  EXPECT_EQ(handed_back + backlog.take_all().size(), 1000U);
}

}  // namespace
}  // namespace stridefuzz
