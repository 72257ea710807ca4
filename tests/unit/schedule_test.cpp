#include "fuzz/search/schedule.h"

#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

Program calling(const std::string& op) {
  return program_of("bind n=2\nbind n=3\ninput x: float32[n]\ny = aten." + op +
                    ".default(x)\noutput y");
}

// The operators that aot_eager is given, beside fake, when it is offered each in turn.
std::vector<std::string> given_of(const std::vector<std::string>& ops,
                                  const std::string& wrong_in_fake = "") {
  Schedule schedule({Target::of("fake"), Target::of("aot_eager")}, /*is_guided=*/true);
  std::vector<std::string> given;
  for (const std::string& op : ops) {
    const std::vector<Hit> hits(op == wrong_in_fake ? 1 : 0,
                                Hit{.target = Target::of("fake"), .call = 0});
    for (const Assignment& due : schedule.offer(calling(op), features_of(calling(op)), hits)) {
      for (const Offer& offer : due.offers) {
        given.push_back((offer.exclusions.empty() ? "" : "without ") +
                        short_name(offer.program.calls[0].op));
      }
    }
  }
  return given;
}

TEST(Schedule, GivesAnExpensivePipelineWhatIsNewToItAndSaysWhatIsWrongEarlier) {
  const int period = Target::of("aot_eager").mode().period;
  std::vector<std::string> ops(2 * static_cast<size_t>(period), "neg");
  ops[period + 2] = "sin";
  EXPECT_EQ(given_of(ops), (std::vector<std::string>{"neg", "sin"}));
  EXPECT_EQ(given_of(ops, "sin"), (std::vector<std::string>{"neg", "without sin"}));
}

TEST(Schedule, GivesACompilerEveryOtherTurnForWrites) {
  const auto period = static_cast<size_t>(Target::of("aot_eager").mode().period);
  std::vector<std::string> ops(4 * period, "zero_");
  const std::array fresh{"sum", "mean", "prod", "max"};
  for (size_t turn = 0; turn < fresh.size(); ++turn) ops[turn * period] = fresh.at(turn);
  const std::vector<std::string> given = given_of(ops);
  ASSERT_EQ(given.size(), 4U);
  EXPECT_EQ(given[1], "zero_");
  EXPECT_EQ(given[2], "prod");
  EXPECT_EQ(given[3], "zero_");
}

TEST(Schedule, RestsAPipelineThatHasTakenMoreThanItsShare) {
  const Target expensive = Target::of("aot_eager");
  Schedule schedule({Target::of("fake"), expensive}, true);
  const auto turns_in_a_period = [&] {
    size_t turns = 0;
    for (int i = 0; i < expensive.mode().period; ++i) {
      turns += schedule.offer(calling("neg"), {}, {}).size();
    }
    return turns;
  };
  schedule.charge(expensive, expensive.mode().share);
  schedule.charge(Target::of("fake"), 99);
  EXPECT_EQ(turns_in_a_period(), 0U);
  schedule.charge(Target::of("fake"), 2);
  EXPECT_EQ(turns_in_a_period(), 1U);
}

TEST(Schedule, GivesInductorBatchesForInferenceAndForTrainingInTurn) {
  const std::array programs{
      calling("neg"),
      program_of("input x: float32[2] requires_grad\ny = aten.neg.default(x)\noutput y tangent")};
  Schedule schedule({Target::of("fake"), Target::of("inductor")}, true);
  std::vector<std::set<bool>> kinds;
  for (size_t i = 0; kinds.size() < 2; ++i) {
    for (const Assignment& due : schedule.offer(programs.at(i % 2), {}, {})) {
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
