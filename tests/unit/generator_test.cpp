#include "generators/coverage.h"
#include "generators/op_table.h"
#include "program/validate.h"
#include "protocol/messages.h"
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

TEST(Generator, MakesWellFormedMutantsThatKeepTheirParentsFirstCall) {
  int kept = 0;
  for (uint64_t index = 0; index < 300; ++index) {
    const Program parent = generated(index);
    SeededChoices choices(2, index);
    const Program mutant = mutate(parent, choices, libtorch());
    ASSERT_FALSE(validate(mutant)) << mutant;
    EXPECT_NE(mutant, parent);
    kept += std::ranges::count(mutant.calls, parent.calls[0].op, &Call::op) > 0 ? 1 : 0;
  }
  EXPECT_GT(kept, 270);
}

TEST(Generator, KeepsMutantsOfALargeParentWithinTheLimit) {
  const Program parent =
      program_of("input x: bool[4096, 4096]\ny = aten.select.int(x, 0, 0)\noutput y");
  for (uint64_t index = 0; index < 12; ++index) {
    SeededChoices choices(2, index);
    const Program mutant = mutate(parent, choices, libtorch());
    ASSERT_FALSE(validate(mutant)) << mutant;
  }
}

TEST(Generator, LosesAProgramThatIsNotWellFormed) {
  Order order{.parents = {program_of("input x: float32[2]\ny = aten.neg.default(x)\noutput y")}};
  EXPECT_TRUE(generate_one(order, 0, libtorch()).program);
  order.parents[0].inputs[0].sizes.resize(kMaxRank + 1, 1);
  EXPECT_FALSE(generate_one(order, 0, libtorch()).program);
}

TEST(Features, TellLayoutsPhasesAndNeighboursApart) {
  const auto features = [](const std::string& attributes, const std::string& first) {
    return features_of(program_of("input x: float32[2, 3] " + attributes + "\ny = aten." + first +
                                  ".default(x)\nz = aten.sin.default(y)\noutput z"));
  };
  Coverage coverage;
  EXPECT_TRUE(coverage.add(features("", "neg")));
  EXPECT_FALSE(coverage.add(features("positive", "neg")));
  EXPECT_EQ(coverage.distinct(Feature::Kind::cell), 2U);
  EXPECT_GT(coverage.novelty_of(features("order=[1, 0]", "neg"), 2),
            coverage.novelty_of(features("", "neg"), 2));
  EXPECT_TRUE(coverage.add(features("requires_grad", "neg")));
  EXPECT_EQ(coverage.distinct(Feature::Kind::cell), 4U);
  EXPECT_TRUE(coverage.add(features("", "abs")));
  EXPECT_EQ(coverage.distinct(Feature::Kind::pair), 2U);
}

TEST(Features, AreThoseOfTheFinishedProgram) {
  for (uint64_t index = 0; index < 200; ++index) {
    SeededChoices choices(3, index);
    Features reached;
    const Program program = generate(choices, libtorch(), {}, &reached);
    ASSERT_EQ(reached, features_of(program)) << program;
  }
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
  for (const std::string& op : table_op_names()) {
    const Program program = generate(zeros, libtorch(), {.ops = {op}});
    EXPECT_FALSE(validate(program)) << program;
    EXPECT_LE(program.calls.size(), 4U) << program;
  }
}

TEST(Generator, EmitsEveryOperatorOfTheTable) {
  EXPECT_GE(table_op_names().size(), 300U);
  for (const std::string& op : table_op_names()) {
    bool emitted = false;
    for (uint64_t index = 0; index < 20 && !emitted; ++index) {
      emitted = std::ranges::count(generated(index, {.ops = {op}}).calls, op, &Call::op) > 0;
    }
    EXPECT_TRUE(emitted) << op;
  }
}

TEST(Generator, KeepsToTheChosenOperatorsAndViews) {
  for_all(100, [] {
    const Program program = *arbitrary_program(libtorch(), {.ops = {"aten.roll.default"}});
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
  for (uint64_t index = 0; index < 600; ++index) {
    const Program program = generated(index);
    for (const Input& input : program.inputs) {
      note(!input.shares.empty(), "shared");
      note(input.conj, "conj");
      if (!std::holds_alternative<Arrangement>(input.layout)) continue;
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
    for (const Call& call : program.calls) {
      for (const auto& [name, mark] : kMarks) note(call.marks.*mark, std::string(name));
    }
    for (const auto& [symbol, value] : program.bindings[1]) {
      note(value < 2 && program.bindings[0].at(symbol) > 1, "later size " + std::to_string(value));
    }
    for (const Output& output : program.outputs) {
      note(output.tangent && !output.tangent->is_contiguous(), "odd tangent");
    }
  }
  EXPECT_EQ(seen, (std::set<std::string>{"contiguous", "permuted", "channels_last",
                                         "channels_last_3d", "gaps", "expanded", "offset", "size 1",
                                         "empty", "odd tangent", "shared", "conj", "after_break",
                                         "no_grad", "autocast", "later size 0", "later size 1"}));
}

TEST(OpTable, MatchesShortAndSchemaNames) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(ops_matching("roll"), (Names{"aten.roll.default", "aten.roll.out"}));
  EXPECT_EQ(ops_matching("aten.add.Tensor"), Names{"aten.add.Tensor"});
  EXPECT_EQ(ops_matching("aten.sum"), (Names{"aten.sum.IntList_out", "aten.sum.default",
                                             "aten.sum.dim_IntList", "aten.sum.out"}));
  EXPECT_EQ(ops_matching("rol"), Names{});
}

}  // namespace
}  // namespace stridefuzz
