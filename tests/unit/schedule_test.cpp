#include "fuzz/schedule/schedule.h"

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
  Budget budget({});
  Schedule schedule({Target::of("fake"), Target::of("aot_eager")}, /*is_guided=*/true, budget);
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

TEST(Schedule, GivesACompilerEverySourceByItsWeightAndNoOtherPipelineARegion) {
  const Program with_region = program_of(
      "input x: float32[2]\np, = higher_order.checkpoint.begin(x)\n"
      "y, = higher_order.checkpoint.end(p)\noutput y");
  const std::vector<Target> targets{Target::of("fake"), Target::of("aot_eager"),
                                    Target::of("export")};
  Budget budget({});
  Schedule schedule(targets, /*is_guided=*/true, budget);
  const std::array names{"views", "idioms", "regions", "rejected"};
  std::map<std::string, std::map<std::string, int>> given;
  for (size_t i = 0; i < 1000; ++i) {
    const Source* source = source_named(names.at(i % names.size()));
    const Offer offer{source->name == "regions" ? with_region : calling("neg"), source};
    for (const Assignment& due : schedule.offer(offer, {}, {})) {
      for (const Offer& taken : due.offers) ++given[due.target.label()][taken.source->name];
    }
  }
  for (const char* name : names)
    EXPECT_NEAR(given["aot_eager"][name], source_named(name)->weights.traced * 166 / 34, 2) << name;
  EXPECT_FALSE(given["export"].empty() || given["export"].contains("regions"));
}

// The seconds that each target gets, if each turn of one of them gives a finding.
std::map<std::string, double> seconds_if(const std::string& finder, Priority priority) {
  const Target cheapest = Target::of("fake");
  Budget budget({.seconds = 1e6});
  Schedule schedule({cheapest, Target::of("inductor"), Target::of("triton")}, false, budget);
  std::map<std::string, double> seconds;
  const Program program = side_by_side(std::vector(20, calling("neg")));
  for (int i = 0; i < 3000; ++i) {
    budget.end_turn(cheapest, 0.05);
    seconds[cheapest.label()] += 0.05;
    for (const Assignment& due : schedule.offer({program}, {}, {})) {
      if (due.target.label() == finder)
        budget.reward(due.target, gain_from(priority, Severity::wrong_values));
      budget.end_turn(due.target, 10);
      schedule.note_turn(due.target, /*has_compared=*/true);
      seconds[due.target.label()] += 10;
    }
  }
  return seconds;
}

TEST(Schedule, GivesTimeToThePipelineThatStillFindsGraveCauses) {
  auto even = seconds_if("", Priority::low);
  EXPECT_NEAR(even["inductor"], even["triton"], 20);
  EXPECT_GT(even["triton"], 4 * even["fake"]);
  auto slight = seconds_if("triton", Priority::low);
  auto grave = seconds_if("triton", Priority::high);
  EXPECT_GT(slight["triton"], even["triton"]);
  EXPECT_GT(grave["triton"], 1.15 * slight["triton"]);
  EXPECT_GT(grave["inductor"], 0.9 * even["inductor"]);
}

TEST(Schedule, GivesAProgramToOnlyOneScreenOfLoops) {
  Budget budget({});
  Schedule schedule({Target::of("fake"), Target::of("loops"), Target::of("gpu_loops")}, true,
                    budget);
  std::map<std::string, int> calls;
  std::set<std::shared_ptr<std::once_flag>> taken;
  for (int i = 0; i < 1000; ++i) {
    const Offer offer{.program = calling("neg"), .counted = std::make_shared<std::once_flag>()};
    for (const Assignment& due : schedule.offer(offer, {}, {})) {
      for (const Offer& own : due.offers) EXPECT_TRUE(taken.insert(own.counted).second);
      ++calls[due.target.label()];
    }
  }
  EXPECT_EQ(calls.size(), 2);
}

TEST(Schedule, GivesNothingToAScreenThatThisPyTorchLacks) {
  Budget budget({});
  Schedule schedule({Target::of("fake"), Target::of("loops"), Target::of("gpu_loops")}, true,
                    budget);
  schedule.rely_on_screens([](const Target& x) { return x == Target::of("gpu_loops"); });
  std::set<std::string> takers;
  for (int i = 0; i < 300; ++i) {
    for (const Assignment& due : schedule.offer({calling("neg")}, {}, {}))
      takers.insert(due.target.label());
  }
  EXPECT_EQ(takers, std::set<std::string>{"loops"});
}

TEST(Schedule, GivesEachPipelineShortTurnsUntilItHasComparedSomething) {
  Budget budget({.seconds = 1e6});
  const Target inductor = Target::of("inductor");
  Schedule schedule({Target::of("fake"), Target::of("export"), inductor}, true, budget);
  const auto next = [&] {
    const std::vector<Assignment> due = schedule.offer({calling("neg")}, {}, {});
    return due.empty() ? "" : due[0].target.label();
  };
  EXPECT_EQ(next(), "export");
  EXPECT_EQ(next(), "inductor");
  EXPECT_EQ(next(), "");
  schedule.note_turn(inductor, /*has_compared=*/false);
  EXPECT_EQ(next(), "inductor");
  schedule.note_turn(inductor, /*has_compared=*/true);
  EXPECT_EQ(next(), "");
}

TEST(Budget, LeavesTheSearchSevenTenthsHoweverMuchWaits) {
  for (const Urgency urgency : {Urgency::grave, Urgency::retest, Urgency::lesser}) {
    double now = 0;
    Budget budget({.seconds = 600, .elapsed = [&] { return now; }});
    while (now < 600) {
      const bool is_aside = budget.allows(urgency) || budget.allows(Urgency::lesser);
      if (is_aside) budget.charge(budget.allows(urgency) ? urgency : Urgency::lesser, 5);
      now += is_aside ? 5 : 1;
    }
    Counts counts;
    counts.cpu_seconds = now;
    budget.share_out(counts);
    EXPECT_GE(counts.time_spent.checking, 0.7 * now);
    EXPECT_GE(counts.time_spent.triage + counts.time_spent.retests, 0.25 * now);
  }
}

TEST(Budget, KeepsTimeForAGraveHitWhenLesserOnesHaveHadTheirShare) {
  Budget budget({.seconds = 600, .elapsed = [] { return 300; }});
  budget.charge(Urgency::lesser, 100);
  EXPECT_FALSE(budget.allows(Urgency::lesser));
  EXPECT_TRUE(budget.allows(Urgency::grave));
}

TEST(Budget, KeepsTimeForAShortGraveHitWhenLongOnesHaveHadTheirShare) {
  Budget budget({.seconds = 1800, .elapsed = [] { return 600; }});
  budget.charge(Urgency::grave_but_long, 130);
  EXPECT_FALSE(budget.allows(Urgency::grave_but_long));
  EXPECT_TRUE(budget.allows(Urgency::grave));
}

TEST(Budget, KeepsTimeForLesserHitsWhenGraveOnesHaveHadTheirShare) {
  Budget budget({.seconds = 600, .elapsed = [] { return 300; }});
  budget.charge(Urgency::grave, 151);
  EXPECT_FALSE(budget.allows(Urgency::grave) || budget.allows(Urgency::costly));
  EXPECT_TRUE(budget.allows(Urgency::lesser));
}

TEST(Budget, LetsEveryPipelineStartBeforeASecondJobOfTriage) {
  Budget budget({.seconds = 600, .elapsed = [] { return 10; }});
  budget.set_starting(1);
  EXPECT_TRUE(budget.allows(Urgency::grave));
  budget.charge(Urgency::grave, 1);
  EXPECT_FALSE(budget.allows(Urgency::grave));
  budget.set_starting(0);
  EXPECT_TRUE(budget.allows(Urgency::grave));
}

TEST(Budget, FollowsWhatASourceYieldsOnlyInATimedRun) {
  const Source& fruitful = *source_named("chains");
  const Source& barren = *source_named("layouts");
  for (const bool is_timed : {false, true}) {
    Budget budget({is_timed ? std::optional(600.0) : std::nullopt});
    for (const Source* source : {&fruitful, &barren}) budget.charge(*source, 100);
    budget.reward(fruitful, gain_from(Priority::high, Severity::wrong_values));
    EXPECT_EQ(budget.boost_of(fruitful) > 1.5 * budget.boost_of(barren), is_timed);
  }
}

TEST(Schedule, GivesABackendBatchesForInferenceAndForTrainingInTurn) {
  const std::array programs{
      calling("neg"),
      program_of("input x: float32[2] requires_grad\ny = aten.neg.default(x)\noutput y tangent")};
  Budget budget({});
  Schedule schedule({Target::of("fake"), Target::of("backend:mine")}, true, budget);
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
