#include "fuzz/search/themes.h"

#include "fuzz/os/build_info.h"
#include "fuzz/workers/python_runner.h"
#include "generators/op_table.h"
#include "oracle/blame/judge.h"
#include "program/regions.h"
#include "program/validate.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

std::set<Theme> all_themes() {
  const std::vector<Theme> turns = theme_turns({Target::default_compiler()});
  return {turns.begin(), turns.end()};
}

void note_constructs(std::set<std::string>& seen, const Program& program) {
  const Needs circumstances = circumstances_of(program);
  for (const NeedInfo& x : need_table()) {
    if (circumstances.contains(x.need)) seen.emplace(x.name);
  }
  if (has_mark(program, &Marks::rejected)) seen.insert("rejected");
  for (const Input& input : program.inputs) {
    seen.emplace(name_of(input.dtype));
    if (storage_size(input, program.bindings[0]) > 100'000) seen.insert("large");
  }
  for (const Call& call : program.calls) {
    seen.insert(short_name(call.op));
    for_each_arg(call.args, [&](const Arg& arg) {
      if (arg.kind == Arg::Kind::function || arg.kind == Arg::Kind::keyword)
        seen.insert(arg.text + "=");
    });
  }
}

TEST(Themes, ReachEveryConstructInProgramsThatSurviveTheirText) {
  std::set<std::string> seen;
  for (const Theme theme : all_themes()) {
    for (uint64_t index = 0; index < 200; ++index) {
      const Program program = generated(index, with_theme(theme, {}));
      ASSERT_FALSE(validate(program)) << program;
      ASSERT_EQ(to_text(parse_program(to_text(program))), to_text(program));
      note_constructs(seen, program);
    }
  }
  for (const RegionInfo& region : region_table())
    EXPECT_TRUE(seen.contains(std::string(region.name))) << region.name;
  for (const char* wanted :
       {"special", "number", "subclass", "wrapper", "at_first", "captured", "seeded", "rejected",
        "large", "int8", "uint16", "float8_e5m2",
        "round=", "min=", "alpha=", "dtype=", "_foreach_add_", "quantize_per_tensor"}) {
    EXPECT_TRUE(seen.contains(wanted)) << wanted;
  }
}

TEST(Themes, GiveProgramsThatRunInPyTorch) {
  PythonRunner pytorch({.python = std::string(kDefaultPython), .device = "cpu"});
  constexpr int kEach = 30;
  int valid = 0;
  for (const Theme theme : all_themes()) {
    for (uint64_t index = 0; index < kEach; ++index)
      valid +=
          judge(pytorch, generated(index, with_theme(theme, {})), Target::eager()).may_suit_others()
              ? 1
              : 0;
  }
  EXPECT_GE(valid, 0.95 * kEach * static_cast<double>(all_themes().size()));
}

TEST(Themes, AreOnlyThoseThatATargetTakes) {
  const std::vector<Theme> of_fake = theme_turns({Target::layout_predictor()});
  for (const Theme theme : std::set(of_fake.begin(), of_fake.end())) {
    for (uint64_t index = 0; index < 30; ++index) {
      const Program program = generated(index, with_theme(theme, {}));
      EXPECT_TRUE(takes_constructs_of(program, Target::layout_predictor())) << program;
    }
  }
}

TEST(Schemas, LetOperatorsWithoutAnEntryBeCalled) {
  EXPECT_GT(op_names().size(), 3 * table_op_names().size());
  for (const char* name : {"cosine_similarity", "_foreach_maximum.List", "special_zeta",
                           "take_along_dim", "linspace", "tril.out"}) {
    const std::string op = aten_schema_name(name);
    ASSERT_TRUE(is_in(FamilyKind::from_schemas, op)) << op;
    bool is_called = false;
    for (uint64_t index = 0; index < 10; ++index)
      is_called =
          is_called || std::ranges::count(generated(index, {.ops = {op}}).calls, op, &Call::op) > 0;
    EXPECT_TRUE(is_called) << op;
  }
}

std::string error_after_x(const std::string& statements) {
  try {
    program_of("input x: float32[2]\n" + statements);
  } catch (const ParseError& error) {
    return error.what();
  }
  return "";
}

TEST(Regions, ThatAreMalformedAreRefusedWithTheLine) {
  const std::string begin = "p, = higher_order.vmap.begin(x)\n";
  const std::string end = "y, = higher_order.vmap.end(p)\n";
  EXPECT_EQ(error_after_x(begin + end + "output y"), "");
  EXPECT_EQ(error_after_x(begin + "output x"), "p.sfz:3: this region has no end");
  EXPECT_EQ(error_after_x(begin + end + "output p"),
            "p.sfz:5: 'p' belongs to a block that has ended");
  EXPECT_EQ(error_after_x(begin + "y, = higher_order.grad.end(p)\noutput y"),
            "p.sfz:4: higher_order.grad.end is in no such region");
  EXPECT_EQ(error_after_x(begin + "y, z = higher_order.vmap.end(p)\noutput y"),
            "p.sfz:4: higher_order.vmap.end gives a list of 1 here");
  EXPECT_EQ(
      error_after_x(
          "p, = higher_order.function.begin(x)\ng, q = higher_order.function.next(x)\noutput x"),
      "p.sfz:4: 'x' is not a parameter or a result of this function's block");
}

TEST(Version3, ReservesNoNameOfAnOlderProgram) {
  EXPECT_EQ(format_version_of(program_of("input max: float32[2]\noutput max")), 1);
  EXPECT_EQ(error_after_x("input max: float32[2] among=[1.0]\noutput max"),
            "p.sfz:3: 'max' cannot be used as a name");
}

}  // namespace
}  // namespace stridefuzz
