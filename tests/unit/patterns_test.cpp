#include "generators/patterns.h"

#include "fuzz/schedule/code_coverage.h"
#include "oracle/blame/cause.h"
#include "program/validate.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

std::vector<Program> programs_around(const CompilerPattern& pattern, bool is_near_miss) {
  std::vector<Program> programs;
  for (uint64_t index = 0; index < 100; ++index) {
    SeededChoices choices(1, index);
    programs.push_back(program_around(pattern, is_near_miss ? NearMiss::any : NearMiss::none,
                                      choices, libtorch()));
    EXPECT_FALSE(validate(programs.back())) << programs.back();
  }
  return programs;
}

CompilerPattern masked_softmax() {
  return {"masked_softmax", program_of(R"(bind m=2, n=3
bind m=3, n=4
input x: float32[m, n]
input k: bool[m, 1]
a = aten.div.Tensor(x, 2.0)
b = aten.masked_fill.Scalar(a, k, -1e30)
c = aten.softmax.int(b, 1)
output c)")};
}

TEST(Patterns, AreSpelledAsTheyAreThoughAMaskIsHuge) {
  for (const Program& program : programs_around(masked_softmax(), false))
    EXPECT_EQ(program, tidied(masked_softmax().program));
}

TEST(Patterns, AreMissedInEachWay) {
  const std::vector<Program> misses = programs_around(masked_softmax(), true);
  const auto some = [&](const auto& holds) {
    return std::ranges::any_of(misses, [&](const Program& x) {
      return std::ranges::count(x.calls, "aten.softmax.int", &Call::op) > 0 && holds(x);
    });
  };
  EXPECT_TRUE(some([](const Program& x) { return x.calls[0].args.back() == Arg(-2.0); }));
  EXPECT_TRUE(some([](const Program& x) { return x.calls[0].operands().size() == 2; }));
  EXPECT_TRUE(some([](const Program& x) { return x.inputs[0].layout != Layout(); }));
  EXPECT_TRUE(some([](const Program& x) { return x.inputs[0].sizes.size() == 3; }));
  EXPECT_TRUE(some([](const Program& x) { return x.inputs[0].dtype != DType::float32; }));
  EXPECT_TRUE(some([](const Program& x) { return x.outputs[0].name == x.calls[0].results[0]; }));
  EXPECT_TRUE(some([](const Program& x) { return x.calls[1].op == "aten.mul_.Scalar"; }));
}

TEST(Patterns, HaveTheirHolesFilledInManyWaysAndKeepTheirOptions) {
  const CompilerPattern pattern{
      "two_products",
      program_of(R"(option permute_fusion=True
input h0: float32[]
input h1: float32[]
input h2: float32[]
r0 = aten.mm.default(h0, h1)
r1 = aten.permute.default(r0, h2)
r2 = aten.mm.default(r1, h0)
output r2)"),
      {{"h0", Hole::tensor}, {"h1", Hole::tensor}, {"h2", Hole::integers}}};
  std::set<std::string> spelled;
  for (const Program& program : programs_around(pattern, false)) {
    if (program.calls.size() != 3 || program.calls[2].op != "aten.mm.default") continue;
    EXPECT_EQ(program.calls[0].args[0], program.calls[2].args[1]);
    EXPECT_EQ(program.options, pattern.program.options);
    spelled.insert(to_text(program));
  }
  EXPECT_GT(spelled.size(), 80U);
}

TEST(CodeCoverage, CountsWhatIsNewOnceAndNamesWhatWasNeverReached) {
  CodeCoverage coverage;
  coverage.expect({{"ir.py", {{"f", {2, 3}}, {"g", {6}}}}});
  coverage.expect_pattern("applied");
  coverage.expect_pattern("other");
  const CodeReached reached{.lines = {{"ir.py", {2, 99}}}, .patterns = {"applied"}};
  EXPECT_GT(coverage.add(reached), 0U);
  EXPECT_EQ(coverage.add(reached), 0U);
  const CodeReport report = coverage.report();
  const CodeReport::File& file = report.files.at("ir.py");
  EXPECT_EQ(std::pair(file.reached, file.lines), (std::pair<uint64_t, uint64_t>(1, 3)));
  EXPECT_EQ(file.never_called, std::set<std::string>{"g"});
  EXPECT_EQ(report.patterns_not_applied, std::set<std::string>{"other"});
}

TEST(Triggers, KeepTheNamesThatEarlierReleasesTookForIds) {
  using enum CompilerStep::Kind;
  Cause cause{"aten.flip.default", Kind::value, WholePipeline{Target::of("inductor").pipeline}};
  for (const auto& [step, id] : std::vector<std::pair<CompilerStep, std::string>>{
           {{pattern, "_two/flips"}, "two_flips-value-inductor"},
           {{pass, "reinplace"}, "flip-value-inductor-reinplace"},
           {{scheduler, "fusion"}, "flip-value-inductor-fusion"},
           {{lowering, "prims.rev.default"}, "flip-value-inductor"}}) {
    cause.pass = step;
    EXPECT_EQ(id_of(cause), id);
  }
}

}  // namespace
}  // namespace stridefuzz
