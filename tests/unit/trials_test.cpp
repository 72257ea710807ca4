#include "generators/trials.h"

#include "fuzz/os/files.h"
#include "fuzz/sources/changes.h"
#include "fuzz/sources/sources.h"
#include "fuzz/store/reached.h"
#include "generators/boundaries.h"
#include "program/validate.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

std::vector<Program> every_trial_of(const Program& program, bool varies_sizes = false) {
  SeededChoices choices(1, 0);
  Dice dice(choices);
  return trials_of(program, kEveryTrial, varies_sizes, dice);
}

TEST(Trials, ChangeNothingThatACompiledProgramRestsOn) {
  for_all(60, [] {
    const Program program = *arbitrary_program(libtorch());
    for (Program trial : every_trial_of(program, /*varies_sizes=*/true)) {
      RC_ASSERT(!validate(trial));
      RC_ASSERT(trial.bindings[0] == program.bindings[0]);
      for (size_t i = 0; i < trial.inputs.size(); ++i) {
        RC_ASSERT(!trial.inputs[i].below || trial.inputs[i].among.empty());
        trial.inputs[i].among = program.inputs[i].among;
        trial.inputs[i].positive = program.inputs[i].positive;
      }
      trial.bindings = program.bindings;
      RC_ASSERT(trial == program);
    }
  });
}

TEST(Trials, MeetTheProgramsOwnScalarsAndLeaveExtremeValuesToTheEnd) {
  const std::vector<Program> trials =
      every_trial_of(program_of("input x: float32[9]\ny = aten.ge.Scalar(x, 0.37)\noutput y"));
  EXPECT_GE(trials.size(), 16U);
  EXPECT_TRUE(std::ranges::any_of(trials, [](const Program& x) {
    return std::ranges::count(x.inputs[0].among, Arg(0.37)) > 0 &&
           std::ranges::count(x.inputs[0].among, Arg(-0.37)) > 0;
  }));
  EXPECT_TRUE(std::none_of(trials.begin(), trials.end() - 5, has_extreme_values));
}

TEST(Trials, GiveADivisorEitherSignButNeverZero) {
  bool is_negative = false;
  for (const Program& trial :
       every_trial_of(program_of("input x: int64[9]\ninput d: int64[9] positive\n"
                                 "y = aten.remainder.Tensor(x, d)\noutput y"))) {
    for (const Arg& divisor : trial.inputs[1].among) {
      EXPECT_NE(divisor.integer, 0);
      is_negative = is_negative || divisor.integer < 0;
    }
  }
  EXPECT_TRUE(is_negative);
}

TEST(Trials, GiveASymbolSizesAroundAVectorsWidth) {
  const Program program =
      program_of("bind n=3\nbind n=4\ninput x: float32[n]\ny = aten.sum.default(x)\noutput y");
  std::set<int64_t> sizes;
  for (const Program& trial : every_trial_of(program, /*varies_sizes=*/true))
    sizes.insert(trial.bindings.back().at("n"));
  EXPECT_GE(sizes.size(), 7U);
  EXPECT_GE(*sizes.rbegin(), 31);
}

std::set<std::string> kinds_drawn_for(const std::string& op) {
  const Policy policy{.ops = {op}};
  const Stock stock = stock_for({Target::of("inductor")}, policy, 1);
  std::set<std::string> kinds;
  for (uint64_t turn = 0; turn < 1000; ++turn) {
    const Program program =
        generated(turn, source_named("operators")->order({stock, policy, 1, turn, turn}).policy);
    const Policy plain;
    Draft draft(libtorch(), program.bindings, plain);
    Draft::Renames renames;
    for (const Input& input : program.inputs) draft.adopt(input, renames);
    for (const Call& call : program.calls) draft.adopt(call, renames);
    for (const Call& call : draft.program().calls) {
      if (call.op == op)
        std::ranges::copy(kinds_of_arguments(call, draft), std::inserter(kinds, kinds.end()));
    }
  }
  return kinds;
}

TEST(Operators, GetEachArgumentLeftOutAtItsBoundsAndPastThem) {
  const std::map<std::string, std::vector<std::string>> expected{
      {"aten.slice.Tensor", {"start -1", "start -past", "start None", "end past", "dim -1"}},
      {"aten.avg_pool2d.default",
       {"divisor_override left out", "divisor_override 2", "count_include_pad False",
        "stride 0 items", "kernel_size unequal items"}},
      {"aten.pow.Tensor_Scalar", {"exponent 0", "exponent -1", "exponent 0.5", "self int64"}}};
  for (const auto& [op, wanted] : expected) {
    const std::set<std::string> kinds = kinds_drawn_for(op);
    for (const std::string& kind : wanted) EXPECT_TRUE(kinds.contains(kind)) << op << " " << kind;
  }
}

TEST(Operators, GetMoreTurnsTheMoreTheirRulesBranch) {
  const Branches branches{{"aten.roll.default", 30}, {"aten.eye.default", 3}};
  const Stock stock = stock_for({Target::of("inductor")}, {}, 1, true, branches);
  const auto turns = [&](const char* op) { return std::ranges::count(stock.operators, op); };
  EXPECT_GT(turns("aten.roll.default"), 4 * turns("aten.flip.default"));
  EXPECT_GT(turns("aten.flip.default"), 0);
  EXPECT_GT(turns("aten.eye.default"), 0);
  EXPECT_EQ(turns("aten.eye.m"), 0);
}

TEST(Gate, TakesTheNewLinesOfADiffAndThoseAfterOneThatIsGone) {
  const std::filesystem::path folder = make_temporary_folder();
  write_file(folder / "x.diff",
             "+++ b/torch/_inductor/ir.py\r\n@@ -10,5 +20,4 @@ def f():\r\n "
             "a\r\n-b\r\n+c\r\n\r\n-d\r\n e\r\n");
  EXPECT_EQ(read_changes(folder / "x.diff").lines, (NumbersByName{{"_inductor/ir.py", {21, 23}}}));
  std::filesystem::remove_all(folder);
}

TEST(Gate, RemembersProgramsByFunctionAlsoPastALineThatWasCutOff) {
  const std::filesystem::path folder = make_temporary_folder();
  ReachedFunctions(folder).add(generated(1), {"a.py f", "a.py g"});
  const std::string whole = whole_file(folder / "reached.jsonl");
  write_file(folder / "reached.jsonl", whole + whole.substr(0, whole.size() / 2));
  ReachedFunctions(folder).add(generated(2), {"a.py g"});
  const ReachedFunctions reached(folder);
  EXPECT_EQ(reached.programs_for({"a.py f"}), std::vector{generated(1)});
  EXPECT_EQ(reached.programs_for({"a.py g", "b.py h"}), (std::vector{generated(2), generated(1)}));
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace stridefuzz
