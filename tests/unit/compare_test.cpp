#include <gtest/gtest.h>

#include <cmath>

#include "oracle/compare/mismatch.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

// Eager's values, with references that stray by `noise`.
Values steady(const std::vector<double>& eager, const std::vector<double>& traced, double noise) {
  Values values{eager, traced, {eager, eager}};
  for (double& value : values.references[1]) value += noise;
  return values;
}

std::optional<WrongElement> find_wrong_element(const Values& values, std::string_view dtype) {
  return judge_values(values, dtype).wrong;
}

TEST(Errors, KeepTheirSignatureWhateverTheyList) {
  const auto signature = [](const char* message) {
    const stridefuzz::Run run{.error = Error{"AssertionError", message}};
    return find_mismatches(run, Target::of("inductor")).at(0).signature;
  };
  EXPECT_EQ(signature("not in {arg0, arg1} at (s0)"), signature("not in {arg0} at (s0, s1)"));
  EXPECT_NE(signature("not in {arg0}"), signature("twice in {arg0}"));
}

TEST(Values, CatchOneWrongElementAmongMany) {
  Values values = steady(std::vector(5000, 3.0), std::vector(5000, 3.0), 1e-7);
  values.traced[1234] = 3.03;
  EXPECT_EQ(find_wrong_element(values, "float32").value().index, 1234U);
}

TEST(Values, CatchOnePercentOfSmallNumbers) {
  EXPECT_TRUE(find_wrong_element(steady({1e-3}, {1.01e-3}, 1e-10), "float32"));
}

TEST(Values, TakeTheirToleranceFromTheReferences) {
  EXPECT_TRUE(find_wrong_element(steady({1}, {1.05}, 1e-7), "float32"));
  EXPECT_FALSE(find_wrong_element(steady({1}, {1.05}, 0.02), "float32"));
}

TEST(Values, LetThePipelineBeCloserToTheTruthThanEager) {
  EXPECT_FALSE(find_wrong_element({{1.5}, {1.0}, {{1.0}, {1.0}}}, "float32"));
}

TEST(Values, SayWhatHasNoRightValue) {
  for (const auto& [values, dtype] : {std::pair(Values{{1}, {9}, {{1}, {NAN}}}, "float32"),
                                      {Values{{INFINITY}, {7e4}, {{7e4}}}, "float16"},
                                      {steady({0}, {2}, 1), "int64"}}) {
    const ValueVerdict verdict = judge_values(values, dtype);
    EXPECT_TRUE(!verdict.wrong && verdict.has_unstable_element && verdict.is_all_unstable) << dtype;
  }
}

TEST(Values, CountWhatANearTieExcusesAndJudgeTheRest) {
  Values values{.eager = {1, 1, 1}, .traced = {1.1, 1.1, 1}, .references = {{1, 1, 1}}};
  values.turned = {0, 1};
  const ValueVerdict verdict = judge_values(values, "float32");
  EXPECT_TRUE(!verdict.wrong && verdict.has_unstable_element && !verdict.is_all_unstable);
  values.traced[2] = 1.01;
  EXPECT_EQ(find_wrong_element(values, "float32").value_or(WrongElement{}).index, 2U);
}

TEST(Values, ExcuseAnInfinityOnlyWhereEagerDividedByARoundingError) {
  const Values at_pole{{1.6e7}, {INFINITY}, {{1e16}, {-3e6}}};
  EXPECT_FALSE(find_wrong_element(at_pole, "float32"));
  EXPECT_TRUE(judge_values(at_pole, "float32").has_unstable_element);
  EXPECT_TRUE(find_wrong_element(steady({1.6e7}, {INFINITY}, 2), "float32"));
  EXPECT_TRUE(find_wrong_element(steady({1e-8}, {INFINITY}, 1e-7), "float32"));
  EXPECT_TRUE(find_wrong_element({at_pole.eager, {NAN}, at_pole.references}, "float32"));
}

TEST(Values, HoldAStableNanOrInfinityToItself) {
  EXPECT_TRUE(find_wrong_element(steady({NAN, 1}, {0, 1}, 0), "float32"));
  EXPECT_TRUE(find_wrong_element(steady({INFINITY}, {-INFINITY}, 0), "float32"));
  EXPECT_FALSE(
      find_wrong_element(steady({NAN, -INFINITY, 1}, {NAN, -INFINITY, 1.00001}, 0), "float32"));
}

TEST(Values, WithoutReferencesAreWrongOnlyIfGrosslySo) {
  EXPECT_TRUE(find_wrong_element({{1, 2}, {1, 0.5}, {}}, "bfloat16"));
  EXPECT_TRUE(find_wrong_element({{1, 2}, {1, NAN}, {}}, "bfloat16"));
  EXPECT_TRUE(find_wrong_element({{1, 2}, {2, 1}, {}}, "int64"));
  const Values cancelled{.eager = {1e-9, -2e-9}, .traced = {-3e-9, 0}, .largest_beside = 0.1};
  for (const auto& [values, dtype] : {std::pair(Values{{1}, {1.01}, {}}, "float32"),
                                      {Values{{1, 0.01}, {1, 0.1}, {}}, "bfloat16"},
                                      {Values{{1, 2, 3, 4, 5}, {1, 2, 3, 4, 0}, {}}, "int64"},
                                      {cancelled, "float32"}}) {
    const ValueVerdict verdict = judge_values(values, dtype);
    EXPECT_TRUE(!verdict.wrong && verdict.lacks_reference) << dtype;
  }
  const ValueVerdict last_bit = judge_values({{1}, {1 + 0x1p-7}, {}}, "bfloat16");
  EXPECT_FALSE(last_bit.wrong || last_bit.lacks_reference);
}

Values after(Arithmetic arithmetic, double error) {
  Values values = steady({1}, {1 + error}, 0);
  values.arithmetic = arithmetic;
  return values;
}

TEST(Values, AreHeldToTheArithmeticThatMadeThem) {
  const double single = epsilon_of(DType::float32);
  const double twice = epsilon_of(DType::float64);
  EXPECT_TRUE(find_wrong_element(after({twice, 1}, 3e-8), "float64"));
  EXPECT_FALSE(find_wrong_element(after({twice, 1}, 1e-13), "float64"));
  EXPECT_FALSE(find_wrong_element(after({single, 1}, 3e-8), "float64"));
  EXPECT_TRUE(find_wrong_element(after({single, 1}, 5e-5), "float32"));
  EXPECT_FALSE(find_wrong_element(after({single, 100'000}, 5e-5), "float32"));
  EXPECT_TRUE(find_wrong_element(after({single, 100'000}, 2e-4), "float32"));
}

TEST(Values, AreSlightOnlyWithinPyTorchsDefaultTolerances) {
  const double twice = epsilon_of(DType::float64);
  EXPECT_TRUE(find_wrong_element(after({twice, 1}, 3e-8), "float64").value().is_slight);
  EXPECT_FALSE(find_wrong_element(after({twice, 1}, 5e-5), "float64").value().is_slight);
  EXPECT_FALSE(find_wrong_element(steady({1e-6}, {2e-6}, 0), "float32").value().is_slight);
}

TEST(Values, CatchASmallElementThatIsLostBesideLargeOnes) {
  Values values{{0.9, 0.8, 0.7, 1e-9}, {0.9, 0.8, 0.7, 0}};
  values.references = {values.eager, {0.9 + 1e-7, 0.8 + 1e-7, 0.7 - 1e-7, 1e-9 + 1e-15}};
  const WrongElement lost = find_wrong_element(values, "float32").value();
  EXPECT_EQ(lost.index, 3U);
  EXPECT_GT(lost.relative_tolerance, 1e-6);  // The repro is not to mind the others' last bits.
  // Such a number is no more than a residue if rounding moves it so far.
  values.references[1][3] = 3e-9;
  EXPECT_FALSE(find_wrong_element(values, "float32"));
}

TEST(Values, AreWidenedByEagersOwnDriftAndNoFurther) {
  EXPECT_FALSE(judge_values(steady({1}, {1.004}, 0), "float32", 1e-3).wrong);
  EXPECT_TRUE(judge_values(steady({1}, {1.01}, 0), "float32", 1e-3).wrong);
}

TEST(Values, CatchANewNanAndAWrongInteger) {
  EXPECT_TRUE(find_wrong_element(steady({1}, {NAN}, 1e-7), "float32"));
  EXPECT_TRUE(find_wrong_element(steady({100000}, {100001}, 0), "int64"));
}

std::string kind_between(const TensorFacts& eager, const TensorFacts& traced,
                         Role role = Role::output, const char* pipeline = "fake") {
  const stridefuzz::Run run{.eager = {{role, {eager}}, {Role::input, {}}},
                            .traced = {{role, {traced}}}};
  const std::vector<Mismatch> found = find_mismatches(run, Target::of(pipeline));
  return found.empty() ? "none" : name_of(found[0].kind);
}

TEST(Mismatch, NamesEachKind) {
  const TensorFacts eager{{{2, 3}, {3, 1}}, "float32"};
  EXPECT_EQ(kind_between(eager, eager), "none");
  EXPECT_EQ(kind_between(eager, {{{3, 2}, {2, 1}}, "float32"}), "shape");
  EXPECT_EQ(kind_between(eager, {{{2, 3}, {1, 2}}, "float64"}), "dtype");
  EXPECT_EQ(kind_between(eager, {{{2, 3}, {1, 2}}, "float32"}), "stride");
  EXPECT_EQ(kind_between(eager, {{{2, 3}, {3, 1}, 4}, "float32"}), "offset");
  EXPECT_EQ(kind_between(eager, {{{2, 3}, {3, 1}}, "float32", false, 1}), "alias");
}

TEST(Mismatch, SeesADeviceAndARequiresGradWhereTheyArePromised) {
  const TensorFacts plain{.geometry = {{2}, {1}}, .dtype = "float32", .device = "cuda:0"};
  TensorFacts other = plain;
  other.requires_grad = true;
  EXPECT_EQ(kind_between(plain, other, Role::output, "aot_eager"), "requires_grad");
  EXPECT_EQ(kind_between(other, plain, Role::output, "inductor"), "requires_grad");
  EXPECT_EQ(kind_between(other, plain, Role::output, "export"), "none");
  other = plain;
  other.device = "cpu";
  EXPECT_EQ(kind_between(plain, other, Role::output, "aoti"), "device");
  EXPECT_EQ(kind_between(plain, other, Role::output, "onnx"), "none");
  other.device = "meta";
  EXPECT_EQ(kind_between(plain, other, Role::output, "onnx"), "device");
}

TEST(Mismatch, SeesAResultThatIsMissingOrOneTooMany) {
  const TensorFacts x{{{2}, {1}}, "float32"};
  for (const size_t results : {1, 3}) {
    const stridefuzz::Run run{.eager = {{Role::output, {x, x}}, {Role::input, {}}},
                              .traced = {{Role::output, {results, x}}}};
    EXPECT_EQ(find_mismatches(run, Target::of("aot_eager")).at(0).kind, Kind::shape);
  }
}

TEST(Mismatch, AllowsWhatPyTorchAllows) {
  EXPECT_EQ(kind_between({{{1, 3}, {3, 1}}}, {{{1, 3}, {1, 1}}}), "none");
  EXPECT_EQ(kind_between({{{0, 3}, {3, 1}}}, {{{0, 3}, {1, 5}, 2}}), "none");
  const TensorFacts rows{{{2, 3}, {3, 1}}};
  const TensorFacts columns{{{2, 3}, {1, 2}}};
  EXPECT_EQ(kind_between(rows, columns, Role::gradient, "aot_eager"), "none");
  EXPECT_EQ(kind_between(rows, columns, Role::gradient, "fake"), "stride");
}

TEST(Mismatch, HoldsInductorOnlyToTheStrideOrderOfAView) {
  TensorFacts gapped{{{2, 3}, {6, 2}, 1}};
  const TensorFacts dense{{{2, 3}, {3, 1}}};
  EXPECT_EQ(kind_between(gapped, dense, Role::output, "inductor"), "stride");
  gapped.is_view = true;
  EXPECT_EQ(kind_between(gapped, dense, Role::output, "inductor"), "none");
  EXPECT_EQ(kind_between(gapped, dense, Role::output, "aot_eager"), "stride");
  EXPECT_EQ(kind_between(gapped, {{{2, 3}, {1, 2}}}, Role::output, "inductor"), "stride");
}

TEST(Mismatch, TellsARefusalFromAnError) {
  const auto is_refusal = [](const Error& x) {
    return find_mismatches(stridefuzz::Run{.error = x}, Target::of("aot_eager")).empty();
  };
  EXPECT_TRUE(is_refusal({"RuntimeError", "so this behavior is banned in compile"}));
  EXPECT_FALSE(is_refusal({"RuntimeError", "LoweringException: NotImplementedError: View"}));
  EXPECT_FALSE(is_refusal({"NotImplementedError", "NYI"}));
  EXPECT_TRUE(is_refusal({"DataDependentOutputException", "aten._local_scalar_dense.default"}));
  const std::string stale = "one of the variables has been modified by an inplace operation";
  EXPECT_TRUE(is_refusal({"RuntimeError", stale, Phase::forward}));
  EXPECT_FALSE(is_refusal({"RuntimeError", stale, Phase::backward}));
  EXPECT_FALSE(is_refusal({"RuntimeError", "view size is not compatible"}));
}

TEST(Layout, IsClassedByItsSignificantStrides) {
  const auto class_under = [](const Arrangement& layout) {
    return class_of(geometry_of({2, 3, 1, 4}, layout));
  };
  EXPECT_EQ(class_under({.order = {2, 0, 1, 3}}), LayoutClass::contiguous);
  EXPECT_EQ(class_under({.order = {0, 2, 3, 1}}), LayoutClass::channels_last);
  EXPECT_EQ(class_under({.order = {1, 0, 2, 3}}), LayoutClass::permuted);
  EXPECT_EQ(class_under({.start = {1, 0, 0, 0}}), LayoutClass::sliced);
  EXPECT_EQ(class_under({.step = {1, 0, 1, 1}}), LayoutClass::expanded);
  EXPECT_EQ(class_under({.order = {1, 0, 2, 3}, .step = {1, 1, 1, 2}}), LayoutClass::mixed);
}

TEST(Layout, OverlapsWhereWindowsDo) {
  EXPECT_TRUE(may_overlap({{3, 3}, {2, 1}}));
  EXPECT_TRUE(may_overlap({{2}, {0}}));
  EXPECT_FALSE(may_overlap({{3, 2}, {4, 1}}));
  EXPECT_FALSE(may_overlap({{1, 2}, {0, 1}}));
}

TEST(Layout, ApproximatingKeepsOrderGapsAndExpansion) {
  for (const Arrangement& layout : std::vector<Arrangement>{{},
                                                            {.order = {2, 0, 1}},
                                                            {.order = {1, 2, 0}, .step = {2, 1, 1}},
                                                            {.step = {1, 1, 0}}}) {
    const Geometry geometry = geometry_of({2, 3, 4}, layout);
    EXPECT_EQ(geometry_of({2, 3, 4}, approximate(geometry)), geometry);
  }
}

TEST(Values, AnElementThatWasLuckyAmongManyPassesAndAWrongOneBesideItDoesNot) {
  const Numbers ones(std::vector<double>(4000, 1));
  Values values{ones, ones, {ones, ones}};
  // Rounding moves the first 200, but the noisy run has missed that for one of them.
  for (size_t i = 0; i < 200; ++i) {
    values.traced[i] += 1e-3;
    if (i > 0) values.references[1][i] += 1e-3;
  }
  EXPECT_FALSE(judge_values(values, "float32").wrong);
  values.traced[3000] = 1.01;
  EXPECT_EQ(judge_values(values, "float32").wrong.value_or(WrongElement{}).index, 3000U);
}

// The call is on `a`, which has the first strides, and `b`. Its result has the second strides, and
// a wrong value.
Comparison with_wrong_result(const std::string& call, const std::vector<int64_t>& of_operand,
                             const std::vector<int64_t>& of_result) {
  const auto facts = [](const std::vector<int64_t>& strides, size_t alias) {
    return TensorFacts{
        .geometry = {{2, 3}, {strides.begin(), strides.end()}}, .dtype = "float32", .alias = alias};
  };
  Run run;
  run.eager[Role::value] = {facts(of_operand, 0), facts({3, 1}, 1), facts(of_result, 2)};
  run.eager[Role::output] = run.traced[Role::output] = {facts(of_result, 2)};
  run.values[{Role::output, 0}] = steady({1, 2}, {1, 5}, 1e-7);
  return compare(
      run, Target::in_engine(),
      program_of("input a: float32[2, 3]\ninput b: float32[2, 3]\ny = " + call + "\noutput y"));
}

TEST(Race, CoversAWriteThroughAnOperandsOverlappingStrides) {
  for (const char* call : {"aten.copy.default(a, b)", "aten.slice_scatter.default(a, b)"}) {
    const Comparison found = with_wrong_result(call, {16, 16}, {16, 16});
    EXPECT_TRUE(found.mismatches.empty()) << call;
    EXPECT_EQ(found.exempted.at(0).why, Exemption::race) << call;
  }
}

TEST(Race, CoversNoOtherOverlappingResult) {
  // It writes nothing through the strides that it keeps.
  EXPECT_EQ(with_wrong_result("aten._lazy_clone.default(a)", {16, 16}, {16, 16}).mismatches.size(),
            1U);
  // The strides are not those of the operand that it clones.
  EXPECT_EQ(with_wrong_result("aten.add.Tensor(a, b)", {3, 1}, {16, 16}).mismatches.size(), 1U);
  EXPECT_EQ(with_wrong_result("aten.copy.default(b, a)", {16, 16}, {16, 16}).mismatches.size(), 1U);
  // The rows interleave, and share no element.
  EXPECT_EQ(with_wrong_result("aten.copy.default(a, b)", {3, 2}, {3, 2}).mismatches.size(), 1U);
}

TEST(Exemptions, EachStoredReasonHasAMeaning) {
  EXPECT_EQ(current_reason("arbitrary_memory"), "unrepeatable");
  EXPECT_EQ(current_reason("one_data_set"), "unstable");
  EXPECT_EQ(current_reason("scratch_result"), "optional_result");
  EXPECT_EQ(current_reason("batch_norm_statistic"), "written_alias");
  EXPECT_EQ(current_reason("unlowered_layout"), "unpromised_layout");
  for (const ExemptionInfo& info : exemption_table())
    EXPECT_EQ(current_reason(name_of(info.exemption)), name_of(info.exemption));
}

TEST(Exemptions, ADifferenceThatIsGoneOnOtherDataLeavesTheWholeTensorUnjudged) {
  stridefuzz::Run run;
  run.eager[Role::value] = {};
  run.eager[Role::output] = run.traced[Role::output] = {TensorFacts{{{2}, {1}}, "float32"}};
  Values& values = run.values[{Role::output, 0}] = steady({1, 2}, {1, 5}, 1e-7);
  values.agrees_on_other_data = true;
  const Exempted use = compare(run, Target::in_engine()).exempted.at(0);
  EXPECT_TRUE(use.why == Exemption::unstable && !use.is_partial);
}

TEST(Frozen, ADroppedBackwardLeavesARunPartlyCompared) {
  const Comparison found = compare({.skips_backward = true}, Target::default_compiler());
  EXPECT_TRUE(found.mismatches.empty());
  const Exempted& use = found.exempted.at(0);
  EXPECT_TRUE(use.why == Exemption::frozen && use.leaves_values() && use.is_partial);
}

}  // namespace
}  // namespace stridefuzz
