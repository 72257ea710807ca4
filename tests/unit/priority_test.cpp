#include "oracle/witness/priority.h"

#include "fuzz/store/record.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

const std::string kOrdinaryProgram = "input x: float32[2, 3]\ny = aten.tanh.default(x)\noutput y\n";

Finding wrong_values_in(const std::string& statements, const char* pipeline = "inductor") {
  Finding finding{.cause = {.op = "aten.tanh.default", .kind = Kind::value},
                  .target = Target::of(pipeline),
                  .evidence = {.kind = Kind::value},
                  .subject = Subject(parse_program("stridefuzz program 4\n" + statements))};
  finding.form.is_public = true;
  return finding;
}

void expect_low(const Finding& finding, const std::string& words) {
  const Ranking ranking = rank(finding);
  EXPECT_EQ(ranking.priority, Priority::low) << words;
  EXPECT_NE(ranking.reason.find(words), std::string::npos) << ranking.reason;
}

TEST(Priority, IsHighForAWrongResultInWhatPeopleRun) {
  for (const char* pipeline : {"inductor", "relayout", "aoti", "export", "backend:mine"})
    EXPECT_EQ(rank(wrong_values_in(kOrdinaryProgram, pipeline)).priority, Priority::high)
        << pipeline;
  for (const std::string& statements :
       {"option freezing=True\n" + kOrdinaryProgram,
        std::string("input x: bfloat16[2, 3] order=[1, 0]\ninput o: bfloat16[2, 3]\n"
                    "y = aten.tanh.out(x, out=o)\noutput y\n")})
    EXPECT_EQ(rank(wrong_values_in(statements)).priority, Priority::high) << statements;
}

TEST(Priority, IsLowForWhatFewProgramsHave) {
  const std::string rest = "\ny = aten.tanh.default(x)\noutput y\n";
  expect_low(wrong_values_in("input x: int8[2]" + rest), "int8");
  expect_low(wrong_values_in("input x: complex64[2]" + rest), "complex64");
  expect_low(wrong_values_in("input x: float32[2] among=[0.0]" + rest), "special values");
  expect_low(wrong_values_in("input x: float32[2, 0]" + rest), "empty");
  expect_low(wrong_values_in("input x: float32[2]\ny = aten.mul.Tensor(x, 1e+30)\noutput y\n"),
             "special values");
  expect_low(wrong_values_in("input x: float32[2, 2]\ninput o: float32[2, 2] order=[1, 0]\n"
                             "y = aten.tanh.out(x, out=o)\noutput y\n",
                             "relayout"),
             "out=");
  expect_low(wrong_values_in("option aggressive_fusion=True\n" + kOrdinaryProgram), "option");
  expect_low(wrong_values_in(kOrdinaryProgram, "aot_eager"), "debugging");
  expect_low(wrong_values_in(kOrdinaryProgram, "decomp"), "private");
  Finding of_nan = wrong_values_in(kOrdinaryProgram);
  of_nan.evidence.exact = std::nan("");
  expect_low(of_nan, "special values");
}

TEST(Priority, IsLowForGeneratedPythonThatNeedsASetting) {
  Finding finding = wrong_values_in(kOrdinaryProgram, "cached");
  finding.subject =
      Subject(Case{.is_scenario = true, .shows_by_default = true, .needs_setting = true});
  EXPECT_EQ(finding.reach(), Reach::option);
  expect_low(finding, "option");
}

TEST(Priority, GoesByTheLiteralsOfGeneratedPython) {
  const auto spelling = [](const Arg& literal) {
    Finding finding = wrong_values_in(kOrdinaryProgram);
    finding.subject =
        Subject(Case{.is_scenario = true, .shows_by_default = true, .literals = {literal}});
    return finding;
  };
  EXPECT_EQ(rank(spelling(0.0)).priority, Priority::high);
  expect_low(spelling(-0.0), "special values");
  expect_low(spelling(std::nan("")), "special values");
  expect_low(spelling(DType::int8), "int8");
}

TEST(Priority, IsLowForWhatIsLoudOrSlight) {
  Finding finding = wrong_values_in(kOrdinaryProgram);
  finding.evidence.is_slight = true;
  expect_low(finding, "default tolerances");
  finding = wrong_values_in(kOrdinaryProgram);
  finding.cause.kind = finding.evidence.kind = Kind::error;
  expect_low(finding, "loudly");
}

TEST(Priority, OrdersFindingsAndIsGivenToStoredOnes) {
  const auto stored = [](const char* id, const std::string& input) {
    Record record{id, {.pipeline = "inductor", .severity = Severity::wrong_values}};
    record.what.reach = Reach::default_compile;
    rank_stored(record.what, {{"program.sfz", "stridefuzz program 1\ninput x: " + input +
                                                  "\ny = aten.neg.default(x)\noutput y\n"}});
    return record;
  };
  std::vector<Record> records{stored("a", "uint8[2]"), stored("b", "float32[2]")};
  sort_for_reading(records, 0);
  EXPECT_EQ(records[0].id, "b");
  EXPECT_EQ(records[0].what.priority, Priority::high);
  EXPECT_EQ(records[1].what.priority, Priority::low);
}

}  // namespace
}  // namespace stridefuzz
