#include "oracle/reduce/exclude.h"

#include "engine/native_runner.h"
#include "program/validate.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

std::optional<Program> without_call(const Program& program, size_t call) {
  NativeRunner runner;
  return without(runner, program, {.calls = {call}}, Target::of("native"));
}

TEST(Exclude, KeepsWhatComesBeforeAndAfterTheCall) {
  const Program program = program_of(R"(
      input x: float32[2, 3] order=[1, 0]
      before = aten.neg.default(x)
      guilty = aten.exp.default(before)
      after = aten.log.default(guilty)
      output after)");
  EXPECT_EQ(without_call(program, 1), program_of(R"(
      input x0: float32[2, 3] order=[1, 0]
      input x1: float32[2, 3] order=[1, 0] positive
      v0 = aten.neg.default(x0)
      v1 = aten.log.default(x1)
      output v1
      output v0)"));
}

TEST(Exclude, InventsNoIndices) {
  const Program program = program_of(R"(
      input x: float32[4]
      sorted, order = aten.sort.default(x)
      y = aten.index_select.default(x, 0, order)
      output y)");
  EXPECT_EQ(without_call(program, 0), std::nullopt);
}

TEST(Exclude, LeavesAValidAndShorterProgram) {
  int repaired = 0;
  for_all(100, [&] {
    const Program program = *arbitrary_program(libtorch(), {.native_only = true, .min_calls = 3});
    const std::optional<Program> rest = without_call(program, program.calls.size() / 2);
    if (!rest) return;
    RC_ASSERT(!validate(*rest));
    RC_ASSERT(rest->calls.size() < program.calls.size());
    ++repaired;
  });
  EXPECT_GE(repaired, 80);
}

TEST(Excluding, AFatalOperatorCostsOnlyItsOwnCallsAndTheirUsers) {
  const Program whole = program_of(
      "input x: float32[2]\na = aten.sin.default(x)\nb = aten.neg.default(a)\n"
      "c = aten.cos.default(x)\noutput b\noutput c\n");
  EXPECT_EQ(without_operators(whole, {"aten.sin.default"}),
            program_of("input x0: float32[2]\nv0 = aten.cos.default(x0)\noutput v0\n"));
  EXPECT_EQ(without_operators(whole, {"aten.tan.default"}), whole);
  EXPECT_FALSE(without_operators(whole, {"aten.sin.default", "aten.cos.default"}));
}

}  // namespace
}  // namespace stridefuzz
