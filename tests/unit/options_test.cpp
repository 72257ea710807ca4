#include "fuzz/schedule/draw_options.h"
#include "oracle/locate/pattern.h"
#include "pipelines/source.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

const std::string kBody = "input x: float32[2]\noption = aten.neg.default(x)\noutput option\n";

TEST(Options, MakeAProgramOfVersionTwoAndLeaveOthersAtOne) {
  const std::string text =
      "stridefuzz program 2\noption aot.budget=0.5\noption cpp.simdlen=None\noption x=True\n" +
      kBody;
  EXPECT_EQ(to_text(parse_program(text)), text);
  EXPECT_EQ(to_text(parse_program("stridefuzz program 2\n" + kBody)),
            "stridefuzz program 1\n" + kBody);
}

TEST(Options, TakeStringsThatStayText) {
  for (const char* text : {"a=ATEN,CPP", "a=\"ATEN,CPP\"", "a = ATEN,CPP "})
    EXPECT_EQ(parse_option(text).second, Arg::string("ATEN,CPP")) << text;
  EXPECT_EQ(parse_option("a=9.0a").second, Arg::string("9.0a"));
  EXPECT_EQ(parse_option("a=9.0").second, Arg(9.0));
  const CompilerOptions quoted{parse_option("a=x\"); rm(\"")};
  EXPECT_EQ(python_dict(quoted), R"({"a": "x\"); rm(\""})");
  EXPECT_EQ(program_of("option " + to_text(quoted) + "\n" + kBody).options, quoted);
  for (const char* text : {"a=", "a=\"open", "a", "a\"b=1"})
    EXPECT_THROW(parse_option(text), std::domain_error) << text;
  EXPECT_THROW(program_of("option a=1\noption a=2\n" + kBody), ParseError);
}

TEST(Options, AreSetInAReproAsAUserWould) {
  const CompilerOptions options{{"aot.budget", 0.5},
                                {"cpp.threads", 2},
                                {"pre_grad_fusion_options.batch_tanh", true},
                                {"simulator.block", 4},
                                {kOptimisesKernels, true}};
  const auto [definitions, run] = source_for_repro(
      Target::of("triton"), {.one_binding = true, .device = "cuda", .compiler = options});
  EXPECT_EQ(definitions.body, R"(traced = torch.compile(program, options={"cpp.threads": 2, )"
                              R"("pre_grad_fusion_options": {"batch_tanh": {}}}))"
                              "\n\n\n");
  EXPECT_EQ(run,
            "\nwith torch._functorch.config.patch({\"budget\": 0.5}):\n"
            "    actual = observe(traced, inputs)\n");
  EXPECT_EQ(source_for_repro(Target::of("aot_eager"), {.compiler = options}).run,
            source_for_repro(Target::of("aot_eager"), {}).run);
}

TEST(Options, FreezeOnlyInputsThatAreReadAsWeights) {
  const Program program = program_of(R"(option freezing=True
    input x: float32[2, 2]
    input w: float32[2, 2]
    input written: float32[2, 2]
    y = aten.mm.default(x, w)
    z = aten.add.out(y, x, out=written)
    output z)");
  EXPECT_EQ(source_options_for(program).weights, std::vector<size_t>{1});
}

TEST(Options, OfTheSimulatorAreLackingOnAGpu) {
  EXPECT_EQ(why_not_own_option({"simulator.block", 4}, "cpu"), "");
  EXPECT_NE(why_not_own_option({"simulator.block", 4}, "cuda"), "");
}

TEST(Options, AreDrawnForFewerThanHalfOfTheCompilesAndOnlyIfTheyExist) {
  constexpr int kDraws = 2000;
  for (const char* name : {"inductor", "triton", "passes"}) {
    const Pipeline& pipeline = *Target::of(name).pipeline;
    int with_any = 0;
    for (int i = 0; i < kDraws; ++i) {
      SeededChoices choices(1, i);
      const CompilerOptions drawn = draw_options(pipeline, choices, [](const CompilerOptions& x) {
        return !x.contains("permute_fusion");
      });
      EXPECT_FALSE(drawn.contains("permute_fusion"));
      with_any += of_pytorch(drawn).empty() ? 0 : 1;
    }
    EXPECT_GT(with_any, kDraws / 20) << name;
    EXPECT_LT(with_any, kDraws / 2) << name;
  }
}

TEST(Options, ThatACauseNeedsKeepItFromBeingTakenForOneWithout) {
  const std::string text = "inductor/program-value-inductor/+cpp_wrapper,aten.neg.default";
  const Pattern pattern = parse_pattern(text);
  EXPECT_EQ(to_text(pattern), text);
  EXPECT_FALSE(ingredients_of(program_of(kBody)).includes(pattern.essentials));
  EXPECT_TRUE(
      ingredients_of(program_of("option cpp_wrapper=True\n" + kBody)).includes(pattern.essentials));
}

}  // namespace
}  // namespace stridefuzz
