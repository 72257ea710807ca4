#include "fuzz/sources/sources.h"

#include "fuzz/workers/python_runner.h"
#include "generators/op_table.h"
#include "oracle/blame/judge.h"
#include "program/build_info.h"
#include "program/regions.h"
#include "program/validate.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

// So many programs of each source that applies.
std::vector<Program> programs_for(const Target& target, uint64_t count) {
  const Policy policy;
  const Stock stock = stock_for({target}, policy, 1);
  std::vector<Program> programs;
  for (const Source& source : sources()) {
    // The plain ones make long programs, which the generator's own tests cover.
    const bool is_tried = source.applies(stock) && !source.is(SourceTrait::joins_corpus);
    for (uint64_t turn = 0; turn < count && is_tried; ++turn)
      programs.push_back(generated(turn, source.order({stock, policy, 1, turn, turn}).policy));
  }
  return programs;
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

TEST(Sources, ReachEveryConstructInProgramsThatSurviveTheirText) {
  std::set<std::string> seen;
  for (const Program& program : programs_for(Target::default_compiler(), 200)) {
    ASSERT_FALSE(validate(program)) << program;
    ASSERT_EQ(to_text(parse_program(to_text(program))), to_text(program));
    note_constructs(seen, program);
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

TEST(Sources, GiveProgramsThatRunInPyTorch) {
  PythonRunner pytorch({.python = std::string(kBuiltForPython), .device = "cpu"});
  const std::vector<Program> programs = programs_for(Target::default_compiler(), 30);
  const auto valid = std::ranges::count_if(programs, [&](const Program& program) {
    return judge(pytorch, program, Target::eager()).may_suit_others();
  });
  EXPECT_GE(valid, 0.95 * static_cast<double>(programs.size()));
}

TEST(Sources, ApplyOnlyIfATargetTakesTheirPrograms) {
  for (const Program& program : programs_for(Target::layout_predictor(), 30))
    EXPECT_TRUE(takes_constructs_of(program, Target::layout_predictor())) << program;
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
