#include "tests/unit/support.h"

#include <gtest/gtest.h>

#include "generators/examples.h"
#include "generators/op_table.h"
#include "program/operators.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

TEST(Support, HoldsForEveryProgramThatIsGenerated) {
  Policy policy;
  policy.variety = {.arguments = 30, .idioms = 20, .probes = 20};
  policy.support = {.dtypes = {DType::float16, DType::int64},
                    .left_out = {"mm", "sum"},
                    .writes = false,
                    .views = false,
                    .strided_inputs = false};
  size_t calls = 0;
  for (uint64_t index = 0; index < 100; ++index) {
    SeededChoices choices(1, index);
    const Program program = generate(choices, libtorch(), policy);
    EXPECT_TRUE(program.calls.empty() || policy.support.takes(program)) << program;
    calls += program.calls.size();
  }
  EXPECT_GT(calls, 200U);
}

TEST(Support, NamesOperatorsAsUsersDo) {
  EXPECT_TRUE(names_op("mine::rms", "mine.rms.default"));
  EXPECT_TRUE(names_op("mine.*", "mine.rms.default"));
  EXPECT_FALSE(names_op("mine.*", "mine._rms_backward.default"));
  EXPECT_FALSE(names_op("mine", "mine.rms.default"));
  EXPECT_FALSE(names_op("add", "aten.addmm.default"));
  EXPECT_EQ(ops_matching("aten.smooth_l1_loss_backward.default"), ops_matching("smooth_l1_loss"));
}

TEST(Examples, KeepTheirGivenValuesValid) {
  const Program example = program_of(R"(input x: float32[4, 6]
input rows: int32[3, 2] values=[0, 3, 1, 2, 3, 3]
y = mine.gather.default(x, rows)
output y)");
  EXPECT_EQ(parse_program(to_text(example)), example);
  EXPECT_EQ(format_version_of(example), 4);
  for (uint64_t index = 0; index < 200; ++index) {
    SeededChoices choices(1, index);
    Dice dice(choices);
    const Program varied = varied_example(example, dice, {}, 90);
    ASSERT_FALSE(validate(varied)) << varied;
    for (const Binding& binding : varied.bindings) {
      EXPECT_GE(evaluate(varied.inputs[0].sizes[0], binding), 4);
      EXPECT_EQ(evaluate(varied.inputs[1].sizes[1], binding), 2);
    }
  }
}

}  // namespace
}  // namespace stridefuzz
