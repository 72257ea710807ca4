#include <gtest/gtest.h>

#include "oracle/compare/local_tally.h"

namespace stridefuzz {
namespace {

using Is = LocalVerdict::Is;

Measure measured(Level level, double error, double noise = 0, int line = 1) {
  Measure measure{level, "x", "bfloat16", 10'000, error, noise};
  measure.origins = {{"model.py", line}};
  if (level == Level::kernel) measure.kernels = {0};
  return measure;
}

Is verdict_on(const Measure& measure) { return judge_measure(measure, Phase::forward).is; }

GraphCheck check_of(std::vector<Measure> measures, Phase phase = Phase::forward) {
  return {"graph", phase, 1, std::move(measures), {"kernel"}};
}

TEST(LocalError, IsWrongOnlyBeyondItsNoiseAndWhatIsNegligible) {
  EXPECT_EQ(verdict_on(measured(Level::kernel, 9e-5)), Is::rounding);
  EXPECT_EQ(verdict_on(measured(Level::kernel, 2e-4)), Is::wrong);
  EXPECT_EQ(verdict_on(measured(Level::kernel, 2e-4, 1e-4)), Is::rounding);
  Measure in_double = measured(Level::ends, 1e-7);
  in_double.dtype = "float64";
  EXPECT_EQ(verdict_on(in_double), Is::wrong);
}

TEST(LocalError, ThatScalesAllElementsStandsOutOfNoiseAsLargeAsItself) {
  Measure measure = measured(Level::kernel, 3e-3, 2e-3);
  EXPECT_EQ(verdict_on(measure), Is::rounding);
  measure.bias = 2.5e-3;
  EXPECT_TRUE(judge_measure(measure, Phase::forward).is_by_bias);
  measure.elements = 2;
  EXPECT_EQ(verdict_on(measure), Is::rounding);
}

TEST(LocalError, OfASumThatCancelsIsNotComparedUnlessItIsFarBeyondThat) {
  EXPECT_EQ(judge_measure(measured(Level::kernel, 30, 1), Phase::forward).why_not,
            Exemption::unstable);
  EXPECT_EQ(verdict_on(measured(Level::kernel, 30, 1)), Is::not_compared);
  EXPECT_EQ(verdict_on(measured(Level::kernel, 1e6, 1)), Is::wrong);
}

TEST(LocalError, OfIntegersIsAnyDifferenceThatNoiseDoesNotMakeToo) {
  Measure measure = measured(Level::kernel, 1e-4);
  measure.dtype = "int64";
  EXPECT_EQ(verdict_on(measure), Is::wrong);
  measure.noise = 1e-4;
  EXPECT_EQ(verdict_on(measure), Is::rounding);
}

TEST(Tally, TellsAFaultOnceAtItsNarrowestLevelAndAnotherLineToo) {
  LocalTally tally;
  const GraphCheck check = check_of({measured(Level::ends, 0.5), measured(Level::kernel, 0.1)});
  ASSERT_EQ(tally.add(check).mismatches.size(), 1U);
  EXPECT_EQ(tally.mismatches()[0].measure.level, Level::kernel);
  EXPECT_TRUE(tally.add(check).mismatches.empty());
  EXPECT_TRUE(
      tally.add(check_of({measured(Level::ends, 0.5)}, Phase::backward)).mismatches.empty());
  EXPECT_EQ(tally.add(check_of({measured(Level::kernel, 0.1, 0, 2)})).mismatches.size(), 1U);
  EXPECT_EQ(tally.kernels("f", {}).at(0).verdict, Is::wrong);
}

TEST(Tally, TakesAGradientOfZerosForUncheckedUntilItHasBeenOtherwise) {
  LocalTally tally;
  Measure gradient = measured(Level::ends, 0);
  gradient.is_zero = true;
  EXPECT_FALSE(tally.add(check_of({gradient}, Phase::backward)).is_complete);
  EXPECT_EQ(tally.exempted().at(0).why, Exemption::zero_gradient);
  EXPECT_EQ(tally.gaps().size(), 1U);
  gradient.is_zero = false;
  EXPECT_TRUE(tally.add(check_of({gradient}, Phase::backward)).is_complete);
  EXPECT_TRUE(tally.exempted().empty() && tally.gaps().empty());
}

TEST(Tally, HasAGapWhereOnlyTheGraphBeforeItsKernelsWasCompared) {
  Measure ends = measured(Level::ends, 1);
  ends.exemption = Exemption::unrepeatable;
  const Measure no_kernels{.level = Level::kernel, .exemption = Exemption::unchecked};
  LocalTally tally;
  tally.add(check_of({no_kernels, measured(Level::graph, 0), ends}));
  EXPECT_EQ(tally.gaps().size(), 2U);
  tally.add(check_of({measured(Level::kernel, 0), measured(Level::graph, 0), ends}));
  EXPECT_TRUE(tally.gaps().empty());
  EXPECT_EQ(tally.exempted().size(), 1U);
}

TEST(Tally, CountsALateDifferenceThatCouldNotBeJudged) {
  for (const Exemption why : {Exemption::no_reference, Exemption::unrepeatable}) {
    LocalTally tally;
    tally.add(check_of({measured(Level::ends, 0)}));
    Measure late = measured(Level::ends, 1);
    late.exemption = why;
    tally.add(check_of({late}));
    tally.add(check_of({measured(Level::ends, 0)}));
    EXPECT_EQ(tally.exempted().at(0).why, why);
    EXPECT_EQ(tally.gaps().size(), 1U);
  }
}

TEST(Tally, LeavesOtherRandomNumbersAtTheEndsToTheNarrowerLevels) {
  Measure ends = measured(Level::ends, 1);
  ends.exemption = Exemption::unrepeatable;
  LocalTally tally;
  tally.add(check_of({measured(Level::kernel, 0), measured(Level::graph, 0), ends}));
  EXPECT_TRUE(tally.gaps().empty() && tally.exempted().empty());
}

}  // namespace
}  // namespace stridefuzz
