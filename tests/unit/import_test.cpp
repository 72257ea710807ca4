#include "oracle/import/import.h"

#include "oracle/reduce/reductions/reductions.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

TensorFacts floats(const Geometry& geometry, size_t alias = 0, int64_t storage = 0) {
  return {.geometry = geometry,
          .dtype = "float32",
          .alias = alias,
          .storage = std::max(storage, geometry.storage_size())};
}

Recording recording(const std::string& statements,
                    const std::vector<std::optional<TensorFacts>>& inputs) {
  return {statements, {{Role::value, inputs}, {Role::input, inputs}, {Role::output, {inputs[0]}}}};
}

Recording viewing(int64_t rows, int64_t size) {
  return recording("v0 = aten.view.default(x0, [" + std::to_string(size) + ", -1])\noutput v0",
                   {floats({{rows, 4}, {4, 1}})});
}

TEST(Import, TiesAnArgumentThatChangesToTheSizesThatItFollows) {
  EXPECT_EQ(import_recordings({viewing(2, 8), viewing(3, 12)}).programs, std::vector{program_of(R"(
      bind s0=2
      bind s0=3
      input x0: float32[s0, 4]
      v0 = aten.view.default(x0, [x0.size(0) * x0.size(1), -1])
      output v0)")});
}

TEST(Import, GivesEachBindingAProgramWhereNoSizeExplainsAnArgument) {
  EXPECT_EQ(import_recordings({viewing(2, 1), viewing(3, 6)}).programs.size(), 2U);
}

TEST(Import, KeepsInputsInOneStorage) {
  const Imported imported = import_recordings({recording(
      "v0 = aten.neg_.default(x1)\noutput v0", {floats({{6}, {1}}), floats({{2}, {1}, 3}, 0, 6)})});
  EXPECT_EQ(imported.programs, std::vector{program_of(R"(
      input x0: float32[6]
      input x1: float32[2] strides=[1] offset=3 shares=x0
      v0 = aten.neg_.default(x1)
      output v0)")});
}

TEST(Import, NamesWhatAProgramCannotSpell) {
  const Imported imported = import_recordings(
      {recording("v0 = aten.mul.Tensor(x0, 2j)\noutput v0", {floats({{2}, {1}})})});
  EXPECT_TRUE(imported.programs.empty());
  EXPECT_NE(imported.why_not.find("aten.mul.Tensor"), std::string::npos) << imported.why_not;
  EXPECT_EQ(imported.outlines.size(), 1U);
}

// A table of `rows`, and then so many layers of neg and sin, of which the last may be random.
Recording model(int64_t rows, size_t layers, bool ends_at_random = false) {
  Recording made = recording("", {floats({{rows, 4}, {4, 1}})});
  const auto add = [&](const std::string& op, const std::string& operand, const std::string& rest) {
    std::string result = "v" + std::to_string(made.calls.size());
    made.statements += result + " = " + op + "(" + operand + rest + ")\n";
    made.calls.push_back({op, {operand}, {result}, Origin{"model.py", std::ssize(made.calls) + 1}});
    made.results[Role::value].emplace_back(floats({{4}, {1}}));
    return result;
  };
  std::string last = add("aten.select.int", "x0", ", 0, 0");
  for (size_t i = 0; i < layers; ++i)
    last = add("aten.sin.default", add("aten.neg.default", last, ""), "");
  add("aten.tanh.default", last, "");
  made.calls.back().is_random = ends_at_random;
  return made;
}

std::vector<Call> calls_in(const std::vector<Program>& parts) {
  std::vector<Call> calls;
  for (const Program& part : parts) calls.insert(calls.end(), part.calls.begin(), part.calls.end());
  return calls;
}

TEST(Parts, HaveLayersThatAreAlikeOnceAndKeepEachCallsLine) {
  const std::vector<Call> calls = calls_in(parts_of(model(8, 5000), false).programs);
  EXPECT_LT(calls.size(), 20U);
  EXPECT_EQ(calls.back().op, "aten.tanh.default");
  EXPECT_EQ(calls.back().provenance.origin->line, 10002);
}

TEST(Parts, CutAVocabularyDownToWhatAProgramMayHave) {
  const std::vector<Program> parts = parts_of(model(int64_t{1} << 30, 1), false).programs;
  ASSERT_FALSE(parts.empty());
  EXPECT_EQ(parts[0].calls[0].op, "aten.select.int");
  EXPECT_EQ(parts[0].inputs[0].sizes, (std::vector<Size>{int64_t{1} << 20, 4}));
}

TEST(Parts, LeaveOutARandomCallAndNoOther) {
  for (const bool is_random : {true, false}) {
    const auto [programs, left_out] = parts_of(model(8, 1, is_random), false);
    EXPECT_EQ(calls_in(programs).size(), is_random ? 3U : 4U);
    EXPECT_EQ(left_out, is_random ? 1U : 0U);
  }
}

TEST(Import, CanOrderInputsByTheirFirstUse) {
  const Program program =
      program_of("input a: float32[2]\ninput b: int64[2]\ny = aten.add.Tensor(b, a)\noutput y");
  const Program reordered = with_inputs_in_order_of_use(program).value_or(program);
  EXPECT_EQ(
      reordered,
      program_of(
          "input x0: int64[2]\ninput x1: float32[2]\nv0 = aten.add.Tensor(x0, x1)\noutput v0"));
  EXPECT_FALSE(with_inputs_in_order_of_use(reordered));
}

TEST(SideBySide, KeepsEachProgramsSizesAndRepeatsALastBinding) {
  const Program two =
      program_of("bind n=2\nbind n=3\ninput x: float32[n]\ny = aten.neg.default(x)\noutput y");
  const Program one = program_of("bind n=5\ninput x: int64[n]\ny = aten.abs.default(x)\noutput y");
  EXPECT_EQ(side_by_side({two, one}), program_of(R"(
      bind s0=2
      bind s0=3
      input x0: float32[s0]
      input x1: int64[5]
      v0 = aten.neg.default(x0)
      v1 = aten.abs.default(x1)
      output v0
      output v1)"));
}

TEST(Misuse, CountsWhatDoesNotComeFromTheForwardCall) {
  const auto count = [](const std::string& indices, int64_t gradient_size) {
    const Program program = program_of(
        "input x: float32[1, 2, 2]\ninput g: float32[1, 1, 1]\ninput j: int64[1, 1, 1]\n"
        "y, i = aten.max_pool2d_with_indices.default(x, [2])\n"
        "z = aten.max_pool2d_with_indices_backward.default(g, x, " +
        indices + ")\noutput z");
    FactsByRole facts;
    for (const int64_t size : Ints{4, gradient_size, 1, 1, 1, 4}) {
      facts[Role::value].emplace_back(floats({{size}, {1}}));
    }
    return misused_operands(program, {facts});
  };
  EXPECT_EQ(count("i", 1), 0U);
  EXPECT_EQ(count("j", 1), 1U);
  EXPECT_EQ(count("i", 2), 1U);
}

}  // namespace
}  // namespace stridefuzz
