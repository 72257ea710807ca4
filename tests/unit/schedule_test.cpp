#include "fuzz/search/schedule.h"

#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

Program calling(const std::string& op) {
  return program_of("bind n=2\nbind n=3\ninput x: float32[n]\ny = aten." + op +
                    ".default(x)\noutput y");
}

constexpr size_t kPeriod = 6;  // Of aot_eager, beside fake.

// The operators that aot_eager is given, beside fake, when it is offered each in turn.
std::vector<std::string> given_of(const std::vector<std::string>& ops,
                                  const std::string& wrong_in_fake = "") {
  Schedule schedule({Target::of("fake"), Target::of("aot_eager")}, /*is_guided=*/true, false);
  std::vector<std::string> given;
  for (const std::string& op : ops) {
    const std::vector<Hit> hits(op == wrong_in_fake ? 1 : 0,
                                Hit{.target = Target::of("fake"), .call = 0});
    for (const Assignment& due : schedule.offer({calling(op)}, features_of(calling(op)), hits)) {
      for (const Offer& offer : due.offers) {
        given.push_back((offer.exclusions.empty() ? "" : "without ") +
                        short_name(offer.program.calls[0].op));
      }
    }
  }
  return given;
}

TEST(Schedule, GivesAnExpensivePipelineWhatIsNewToItAndSaysWhatIsWrongEarlier) {
  std::vector<std::string> ops(2 * kPeriod, "neg");
  ops[kPeriod + 2] = "sin";
  EXPECT_EQ(given_of(ops), (std::vector<std::string>{"neg", "sin"}));
  EXPECT_EQ(given_of(ops, "sin"), (std::vector<std::string>{"neg", "without sin"}));
}

TEST(Schedule, GivesACompilerTurnsForWrites) {
  std::vector<std::string> ops(5 * kPeriod, "zero_");
  const std::array fresh{"sum", "mean", "prod", "max", "min"};
  for (size_t turn = 0; turn < fresh.size(); ++turn) ops[turn * kPeriod] = fresh.at(turn);
  const std::vector<std::string> given = given_of(ops);
  ASSERT_EQ(given.size(), 5U);
  EXPECT_EQ(given[2], "zero_");
  EXPECT_EQ(given[4], "mean");  // It has waited longest of those that are new.
}

TEST(Schedule, GivesACompilerEveryThemeAndNoOtherPipelineARegion) {
  const Program with_region = program_of(
      "input x: float32[2]\np, = higher_order.checkpoint.begin(x)\n"
      "y, = higher_order.checkpoint.end(p)\noutput y");
  const std::vector<Target> targets{Target::of("fake"), Target::of("aot_eager"),
                                    Target::of("export")};
  const std::vector<Theme> turns = theme_turns(targets);
  Schedule schedule(targets, /*is_guided=*/true, false);
  std::map<std::string, std::set<Theme>> given;
  for (size_t i = 0; i < 1000; ++i) {
    const Theme theme = i % 2 == 0 ? Theme::plain : turns[i / 2 % turns.size()];
    const Offer offer{.program = theme == Theme::regions ? with_region : calling("neg"),
                      .theme = theme};
    for (const Assignment& due : schedule.offer(offer, {}, {})) {
      for (const Offer& taken : due.offers) given[due.target.label()].insert(taken.theme);
    }
  }
  for (const Theme theme : turns) EXPECT_TRUE(given["aot_eager"].contains(theme));
  EXPECT_FALSE(given["export"].empty() || given["export"].contains(Theme::regions));
}

// The seconds that each target gets, if each turn of one of them gives a finding.
std::map<std::string, double> seconds_if(const std::string& finder, Severity severity,
                                         int programs = 3000) {
  const Target cheapest = Target::of("fake");
  Schedule schedule({cheapest, Target::of("inductor"), Target::of("triton")}, false, true);
  std::map<std::string, double> seconds;
  for (int i = 0; i < programs; ++i) {
    schedule.charge(cheapest, 0.05);
    seconds[cheapest.label()] += 0.05;
    for (const Assignment& due : schedule.offer({calling("neg")}, {}, {})) {
      if (due.target.label() == finder) schedule.reward(due.target, gain_from(severity));
      schedule.charge(due.target, 10);
      seconds[due.target.label()] += 10;
    }
  }
  return seconds;
}

TEST(Schedule, GivesTimeToThePipelineThatStillFindsGraveCauses) {
  auto even = seconds_if("", Severity::metadata);
  EXPECT_GT(even["inductor"], 2 * even["triton"]);
  EXPECT_GT(even["triton"], 2 * even["fake"]);
  auto slight = seconds_if("triton", Severity::metadata);
  auto grave = seconds_if("triton", Severity::wrong_values);
  EXPECT_GT(slight["triton"], 1.2 * even["triton"]);
  EXPECT_GT(grave["triton"], 1.3 * slight["triton"]);
  EXPECT_GT(grave["inductor"], 0.9 * even["inductor"]);
}

TEST(Schedule, GivesInductorItsFirstProgramsWithinSeconds) {
  EXPECT_GT(seconds_if("", Severity::metadata, 200)["inductor"], 0);
}

TEST(Schedule, GivesInductorBatchesForInferenceAndForTrainingInTurn) {
  const std::array programs{
      calling("neg"),
      program_of("input x: float32[2] requires_grad\ny = aten.neg.default(x)\noutput y tangent")};
  Schedule schedule({Target::of("fake"), Target::of("inductor")}, true, false);
  std::vector<std::set<bool>> kinds;
  for (size_t i = 0; kinds.size() < 2; ++i) {
    for (const Assignment& due : schedule.offer({programs.at(i % 2)}, {}, {})) {
      kinds.emplace_back();
      for (const Offer& offer : due.offers) kinds.back().insert(offer.program.has_backward());
    }
  }
  EXPECT_EQ(kinds, (std::vector<std::set<bool>>{{false}, {true}}));
}

TEST(Schedule, KeepsForAStaticTracerTheBindingsThatNeedNoNewTrace) {
  EXPECT_EQ(fitted_to(Target::of("aot_eager"), calling("neg")).bindings.size(), 1U);
  EXPECT_EQ(fitted_to(Target::of("aot_eager", true), calling("neg")).bindings.size(), 2U);
  const Program shifted =
      program_of("bind k=1\nbind k=2\ninput x: float32[2] strides=[1] offset=k\noutput x");
  EXPECT_EQ(fitted_to(Target::of("aot_eager"), shifted).bindings.size(), 2U);
}

}  // namespace
}  // namespace stridefuzz
