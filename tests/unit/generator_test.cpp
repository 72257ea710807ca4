#include "generators/op_table.h"
#include "program/validate.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

TEST(Generator, MakesWellFormedPrograms) {
  for_all(300, [] {
    const Program program = *arbitrary_program(libtorch());
    RC_ASSERT(!validate(program));
    RC_ASSERT(!program.calls.empty());
    RC_ASSERT(program.calls.size() <= 30U);
    RC_ASSERT(program.bindings.size() >= 2U);
    RC_ASSERT(program.bindings[0] != program.bindings[1]);
  });
}

TEST(Generator, DependsOnlyOnTheSeedAndTheIndex) {
  const Program first = generated(7);
  EXPECT_NE(generated(8), first);
  EXPECT_EQ(generated(7), first);
}

TEST(Generator, SurvivesChoicesThatAreAllZero) {
  struct Zeros final : Choices {
    int64_t below(int64_t /*bound*/) override { return 0; }
  } zeros;
  for (const std::string& op : op_names()) {
    EXPECT_EQ(generate(zeros, libtorch(), {.ops = {op}}).calls.size(), 1U) << op;
  }
}

TEST(Generator, EmitsEveryOperatorOfTheTable) {
  EXPECT_GE(op_names().size(), 60U);
  for (const std::string& op : op_names()) {
    bool emitted = false;
    for (uint64_t index = 0; index < 20 && !emitted; ++index) {
      emitted = std::ranges::count(generated(index, {.ops = {op}}).calls, op, &Call::op) > 0;
    }
    EXPECT_TRUE(emitted) << op;
  }
}

TEST(Generator, KeepsToTheChosenOperatorsAndViews) {
  for_all(100, [] {
    const Program program = *arbitrary_program(libtorch(), {.ops = ops_matching("roll")});
    for (const Call& call : program.calls) {
      RC_ASSERT(call.op == "aten.roll.default" ||
                std::ranges::count(views().ops, call.op, &OpDef::name) > 0);
    }
  });
}

TEST(Generator, ReachesEveryKindOfLayout) {
  std::set<std::string> seen;
  const auto note = [&](bool holds, const std::string& trait) {
    if (holds) seen.insert(trait);
  };
  for (uint64_t index = 0; index < 200; ++index) {
    const Program program = generated(index);
    for (const Input& input : program.inputs) {
      const auto& layout = std::get<Arrangement>(input.layout);
      const Ints sizes = evaluate(input.sizes, program.bindings[0]);
      const std::string format = memory_format_of(layout.order);
      note(layout.is_contiguous(), "contiguous");
      note(!layout.order.empty(), format.empty() ? "permuted" : format);
      note(std::ranges::count(layout.step, 2) > 0, "gaps");
      note(std::ranges::count(layout.step, 0) > 0, "expanded");
      note(!layout.start.empty(), "offset");
      note(std::ranges::count(sizes, 1) > 0, "size 1");
      note(std::ranges::count(sizes, 0) > 0, "empty");
    }
    for (const Output& output : program.outputs) {
      note(output.tangent && !output.tangent->is_contiguous(), "odd tangent");
    }
  }
  EXPECT_EQ(seen, (std::set<std::string>{"contiguous", "permuted", "channels_last",
                                         "channels_last_3d", "gaps", "expanded", "offset", "size 1",
                                         "empty", "odd tangent"}));
}

TEST(OpTable, MatchesShortAndSchemaNames) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(ops_matching("roll"), Names{"aten.roll.default"});
  EXPECT_EQ(ops_matching("aten.add.Tensor"), Names{"aten.add.Tensor"});
  EXPECT_EQ(ops_matching("aten.sum"), (Names{"aten.sum.default", "aten.sum.dim_IntList"}));
  EXPECT_EQ(ops_matching("rol"), Names{});
}

}  // namespace
}  // namespace stridefuzz
