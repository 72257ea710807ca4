#include "eager/dispatch.h"
#include "eager/libtorch.h"
#include "engine/native_runner.h"
#include "oracle/reduce/minimise.h"
#include "tests/unit/support.h"
#include "tracer/boxing.h"
#include "tracer/fault_names.h"
#include "tracer/rules/rewriter.h"

namespace stridefuzz {
namespace {

NativeRunner native_with(std::vector<std::string> faults = {}) {
  set_up_libtorch();
  NativeRunner runner;
  runner.faults = std::move(faults);
  return runner;
}

Verdict judged(const Program& program, std::vector<std::string> faults = {}) {
  NativeRunner runner = native_with(std::move(faults));
  return judge(runner, program, Target::of("native"));
}

std::string outcome_of(const Verdict& verdict) {
  if (!verdict.is_compared()) return verdict.exempted.at(0).message;
  return verdict.hits.empty() ? "passes" : name_of(verdict.hits[0].cause.kind);
}

// The part of `stridefuzz trace` for one pass of the first binding.
std::string graph_after(const std::string& pass, const Program& program) {
  const std::string text = native_with().describe(program);
  const size_t begin = text.find("\n" + pass + ":\n");
  return text.substr(begin, text.find("\n\n", begin) - begin);
}

bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

// LibTorch's kernel for it reads stray memory for some layouts, so its results vary between runs.
bool meets_batch_norm_backward(const Program& program) {
  return program.has_backward() && std::ranges::any_of(program.calls, [](const Call& call) {
           return has(call.op, "batch_norm") || has(call.op, "instance_norm");
         });
}

bool retraces(const std::string& statements) {
  const Program program = program_of(statements);
  EXPECT_EQ(outcome_of(judged(program)), "passes");
  return !has(native_with().describe(program), "An earlier graph serves it.");
}

// While it lives, the operator's entry in the table of laws is another, or none.
class OtherLaw {
 public:
  OtherLaw(const std::string& op, const laws::Law* law)
      : entry_{{{law}}, {{law}}},
        place_(const_cast<tracer::AtenOp&>(tracer::aten_op(find_op(op))).laws),
        own_(std::exchange(place_, &entry_)) {}
  OtherLaw(const OtherLaw&) = delete;
  OtherLaw& operator=(const OtherLaw&) = delete;
  ~OtherLaw() { place_ = own_; }

 private:
  const laws::Entry entry_;
  const laws::Entry*& place_;
  const laws::Entry* own_;
};

const char* const kNegatedTranspose = R"(
    bind n=3
    bind n=5
    input x: float32[n, 4] order=[1, 0] start=[1, 0]
    y = aten.neg.default(x)
    z = aten.sum.default(y)
    output z)";

TEST(Native, ReportsALawThatEagerBreaksThoughNoOutputShowsIt) {
  const Program program = program_of(kNegatedTranspose);
  EXPECT_EQ(outcome_of(judged(program)), "passes");
  const OtherLaw wrong("aten.neg.default", &laws::kContiguous);
  const Verdict verdict = judged(program);
  EXPECT_EQ(outcome_of(verdict), "stride");
  EXPECT_TRUE(has(native_with().describe(program), "eager breaks a layout law"));
}

TEST(Native, CountsAnOperatorWithNoLawAndStillFindsAFaultInIt) {
  const Program program = program_of(kNegatedTranspose);
  EXPECT_TRUE(judged(program).exempted.empty());
  const OtherLaw none("aten.neg.default", nullptr);
  const Verdict verdict = judged(program);
  EXPECT_EQ(outcome_of(verdict), "passes");
  EXPECT_EQ(verdict.exempted.at(0).why, Exemption::no_law);
  EXPECT_EQ(outcome_of(judged(program, {"ignored-offset"})), "value");
}

TEST(Native, HasLawsOnlyForRealOperators) {
  set_up_libtorch();
  for (const auto& entry : laws::table()) EXPECT_NO_THROW(find_op(entry.first)) << entry.first;
}

TEST(Native, ServesOtherSizesWithOneGraphForwardAndBackward) {
  for (const std::string call :
       {"convolution.default(x, w, None, [2, 1], [1, 1], [1, 1], False, [0, 0], 1)",
        "avg_pool2d.default(x, [2, 2])", "constant_pad_nd.default(x, [1, 2])",
        "cat.default([x, x], 2)", "cumsum.default(x, 2)", "mean.dim(x, [2])",
        "flip.default(x, [2])", "upsample_nearest2d.vec(x, None, [1.5, 2.0])",
        "repeat.default(x, [1, 1, 2, 1])"}) {
    EXPECT_FALSE(retraces(R"(
        bind b=2 h=7
        bind b=3 h=10
        input x: float32[b, 3, h, 6] channels_last requires_grad
        input w: float32[4, 3, 3, 3]
        y = aten.)" + call +
                          "\noutput y tangent"))
        << call;
  }
}

TEST(Native, KeepsLinearWholeUntilItsRuleApplies) {
  const Program program = program_of(R"(
      bind n=3
      input x: float32[2, n, 6] requires_grad
      input w: float32[4, 6] requires_grad
      y = aten.linear.default(x, w)
      z = aten.layer_norm.default(y, [4])
      output z tangent)");
  const std::string above = graph_after("pre-dispatch", program);
  EXPECT_TRUE(has(above, "aten.linear.default(%0, %1, None): float32[2, n, 4] strides [4*n, 4, 1]"))
      << above;
  EXPECT_TRUE(has(above, "aten.layer_norm.default"));
  const std::string joint = graph_after("joint", program);
  EXPECT_TRUE(has(joint, "aten.native_layer_norm_backward.") &&
              has(joint, "aten.linear_backward."));
  EXPECT_FALSE(has(graph_after("decomposed", program), "aten."));
}

TEST(Native, RetracesOnlyForABindingThatBreaksAGuard) {
  const std::string sliced = R"(
      input x: float32[m, n]
      y = aten.slice.Tensor(x, 1, 0, 4)
      z = aten.reshape.default(y, [y.size(0) * y.size(1)])
      w = aten.softmax.int(z, 0)
      output z
      output w)";
  EXPECT_FALSE(retraces("bind m=2 n=5\nbind m=3 n=9" + sliced));
  EXPECT_TRUE(retraces("bind m=2 n=5\nbind m=2 n=4" + sliced));  // reshape becomes a view.
  EXPECT_TRUE(retraces("bind m=2 n=5\nbind m=1 n=5" + sliced));
  EXPECT_TRUE(retraces("bind m=2 n=5\nbind m=0 n=5" + sliced));
}

TEST(Native, RetracesWhereALayoutDependsOnASize) {
  EXPECT_TRUE(retraces(R"(
      bind n=3
      bind n=2
      input x: float32[2, n, 2, 2] channels_last
      y = aten.roll.default(x, [2], [1])
      output y)"));
}

TEST(Native, RestoresWritesAndAliases) {
  const Program program = program_of(R"(
      bind n=3
      bind n=5
      input x: float32[n, 4] order=[1, 0] step=[2, 1] start=[0, 1]
      input y: float64[4]
      before = aten.select.int(x, 1, 0)
      row = aten.select.int(x, 0, 1)
      written = aten.add_.Tensor(row, y)
      copy = aten.clone.default(before)
      part = aten.slice.Tensor(copy, 0, 1)
      negated = aten.neg_.default(part)
      output before
      output x
      output copy
      output part)");
  EXPECT_EQ(outcome_of(judged(program)), "passes");
  const std::string functional = graph_after("functionalized", program);
  EXPECT_FALSE(has(functional, "_.")) << functional;
  EXPECT_TRUE(has(functional, "back to %0"));
}

TEST(Native, DifferentiatesLinearAtItsOperandsAsTheyWere) {
  EXPECT_EQ(outcome_of(judged(program_of(R"(
      input x: float32[2, 2, 2] order=[0, 2, 1]
      input w: float32[2, 2] requires_grad
      y = aten.linear.default(x, w)
      z = aten.neg_.default(x)
      output y tangent)"))),
            "passes");
}

TEST(Native, TakesNoResidueOfCancellationForAWrongTruthValue) {
  const Verdict verdict = judged(program_of(R"(
      input g: float32[2, 3, 3] step=[1, 1, 0]
      input x: float32[2, 3, 3]
      y, mean, rstd = aten.native_layer_norm.default(x, [3], None, None, 1e-05)
      zero, w, b = aten.native_layer_norm_backward.default(g, x, [3], mean, rstd, None, None, [True, False, False])
      truth = aten.all.dim(zero, 0)
      output truth)"));
  EXPECT_TRUE(verdict.hits.empty());
  EXPECT_EQ(verdict.exempted.at(0).why, Exemption::unstable);
}

TEST(Native, FindsAFaultBesideAResidueThatOnlyOneFormulaLeaves) {
  for (const std::string residue :
       {"spread = aten.var.correction(x, [1])\nz = aten.sign.default(spread)",
        "same = aten.full_like.default(x, 0.3872983)\n"
        "centred = aten.instance_norm.default(same, None, None, None, None, True, 0.1, 1e-05, "
        "False)\nz = aten.all.dim(centred, 0)"}) {
    const Program program =
        program_of("input x: float32[3, 6, 5] step=[1, 0, 1]\ninput w: float32[3] start=[1]\n" +
                   residue + "\ny = aten.sign.default(w)\noutput z\noutput y");
    EXPECT_EQ(outcome_of(judged(program)), "passes") << residue;
    EXPECT_EQ(outcome_of(judged(program, {"ignored-offset"})), "value") << residue;
  }
}

TEST(Native, SpecialisesSizesThatADerivativeTakesAsPlain) {
  EXPECT_TRUE(retraces(R"(
      bind n=2
      bind n=3
      input x: float32[n, 2, 3] requires_grad
      y = aten.affine_grid_generator.default(x, [x.size(0), 1, 2, 2], False)
      output y tangent)"));
}

TEST(Native, CutsAFactorToAnIntegerAsEagerDoes) {
  for (const std::string call :
       {"addmm.default(x, x, x, beta=0.5)", "addmm.default(x, x, x, alpha=2.5)",
        "addcmul.default(x, x, x, value=2.5)", "index_add.default(x, 0, i, x, alpha=2.5)"}) {
    std::string text = "input x: int64[3, 3]\ninput i: int64[3] below=3 distinct\ny = aten.";
    text.append(call).append("\noutput y");
    EXPECT_EQ(outcome_of(judged(program_of(text))), "passes") << call;
  }
}

TEST(Native, TakesAFactorOfBoolsForABool) {
  for (const std::string call : {"add.Tensor(x, z, alpha=-1)", "add.Scalar(x, True, -1)",
                                 "index_add.default(x, 0, i, z, alpha=-1)"}) {
    const std::string text =
        "input x: bool[40]\ninput z: bool[40]\ninput i: int64[40] below=40\ny = aten." + call +
        "\noutput y";
    EXPECT_EQ(outcome_of(judged(program_of(text))), "passes") << call;
  }
}

TEST(Native, WrapsANumberIntoANarrowDtypeAsEagerDoes) {
  for (const std::string call :
       {"fmod.Scalar(x, -1)", "lt.Scalar(x, -1)", "remainder.Scalar(y, 259)", "ge.Scalar(y, 259)",
        "maximum.default(x, t)", "lt.Tensor(x, t)"}) {
    const std::string text =
        "input x: uint8[40]\ninput y: int8[40]\ninput n: int64[]\nt = aten.sub.Tensor(n, 100)\n"
        "z = aten." +
        call + "\noutput z";
    EXPECT_EQ(outcome_of(judged(program_of(text))), "passes") << call;
  }
}

TEST(Native, GivesZerosEagersSign) {
  for (const std::string op : {"softshrink", "hardshrink", "relu", "hardswish", "frac", "sign"}) {
    EXPECT_EQ(
        outcome_of(judged(program_of("input x: float32[9, 9]\nzero = aten." + op +
                                     ".default(x)\ny = aten.copysign.Tensor(x, zero)\noutput y"))),
        "passes")
        << op;
  }
}

TEST(Native, TakesNoChanceEqualityOfSizesForARule) {
  EXPECT_EQ(outcome_of(judged(program_of(R"(
      bind n=2
      bind n=6
      input x: float32[2, n, 1, 2]
      y = aten.group_norm.default(x, 2)
      output y)"))),
            "passes");
}

TEST(Native, KeepsTheGradientOfAnOperandThatAKernelHandsBack) {
  EXPECT_EQ(outcome_of(judged(program_of(R"(
      input x: float32[0] requires_grad
      y, mask = aten.native_dropout.default(x, 0.0, False) no_grad
      output y tangent)"))),
            "passes");
}

// Only oneDNN, which has no float64, allows a transposed convolution to give an empty result.
TEST(Native, JudgesRoundingAndFaultsBesideACallThatRefusesFloat64) {
  const Program program = program_of(R"(
      input image: float32[2, 2, 2, 2]
      input filter: float32[2, 2, 2, 1]
      input bias: float32[2]
      input scale: float32[2]
      input x: float32[2, 2] start=[1, 0]
      none = aten.conv_transpose2d.input(image, filter, bias, [1], [1])
      y, mean, rstd = aten.native_group_norm.default(x, scale, None, 2, 2, 1, 2, 1e-05)
      output y
      output mean
      output none)");
  EXPECT_EQ(outcome_of(judged(program)), "passes");
  EXPECT_EQ(outcome_of(judged(program, {"ignored-offset"})), "value");
}

TEST(Native, RefusesWhatItCannotDo) {
  EXPECT_EQ(
      outcome_of(judged(program_of("input x: complex64[2]\ny = aten.neg.default(x)\noutput y"))),
      "Unsupported: the kernels have no complex numbers");
  EXPECT_EQ(
      judged(program_of("input x: float32[9]\ny = aten.rand_like.default(x)\noutput y")).status,
      Verdict::Status::unrepeatable);
}

TEST(Native, FindsAFaultBesideWhatItDoesNotJudge) {
  for (const std::string beside :
       {"b = aten.empty_like.default(x)", "b = aten.rand_like.default(x)",
        "b = aten.view.dtype(x, torch.int32)", "b = aten.to.dtype(x, torch.bfloat16)"}) {
    const Program program =
        program_of("input x: float32[3, 4] start=[1, 0]\ny = aten.neg.default(x)\n" + beside +
                   "\noutput y\noutput b");
    EXPECT_EQ(outcome_of(judged(program)), "passes") << beside;
    EXPECT_EQ(outcome_of(judged(program, {"ignored-offset"})), "value") << beside;
  }
}

TEST(Native, HasEnoughRulesAndEachIsForARealOperator) {
  const std::vector<std::string> names = tracer::rules().names();
  EXPECT_GE(names.size(), 40U);
  for (const std::string& name : names) {
    const Verdict verdict =
        judged(program_of("input x: bool[]\ny = " + name + "(nonsense=x)\noutput y"));
    EXPECT_FALSE(has(outcome_of(verdict), "has no operator")) << name;
  }
}

TEST(Native, AgreesWithEagerOnGeneratedPrograms) {
  int compared = 0;
  for_all(1500, [&] {
    const Program program = *arbitrary_program(libtorch(), {.native_only = true});
    if (meets_batch_norm_backward(program)) return;
    const Verdict verdict = judged(program);
    if (verdict.status == Verdict::Status::invalid) return;
    RC_ASSERT(verdict.hits.empty() && verdict.status != Verdict::Status::refused);
    compared += verdict.is_compared() ? 1 : 0;
  });
  EXPECT_GT(compared, 1300);
}

TEST(Native, AgreesWithEagerOnBatchNormsBackward) {
  for (const std::string arguments : {"None, None, True", "mean, var, False"}) {
    EXPECT_EQ(outcome_of(judged(program_of(R"(
        input x: float32[3, 4, 2, 5] channels_last requires_grad
        input weight: float32[4] requires_grad
        input bias: float32[4] requires_grad
        input mean: float32[4]
        input var: float32[4] positive
        y, a, b = aten.native_batch_norm.default(x, weight, bias, )" +
                                           arguments + ", 0.1, 1e-05)\noutput y tangent"))),
              "passes");
  }
}

TEST(Native, PassesTheCorpusAndFailsEachProgramUnderItsFault) {
  const std::vector<std::array<std::string, 3>> rows{
      {"stride_propagation", "layer-norm-strides", "stride"},
      {"stride_propagation", "layer-norm-backward-strides", "stride"},
      {"tangent_layout", "tangent-layout", "stride"},
      {"escape_from_tracer", "escaped-factory", "escape"},
      {"unchecked_metadata", "functionalize-strides", "stride"},
      {"symbolic_shapes", "untracked-symbol", "error"}};
  for (const auto& [name, fault, kind] : rows) {
    const Program program = read_program(STRIDEFUZZ_SOURCE "/corpus/" + name + ".sfz");
    EXPECT_EQ(outcome_of(judged(program)), "passes") << name;
    EXPECT_EQ(outcome_of(judged(program, {fault})), kind) << fault;
  }
}

TEST(Minimising, ShrinksSizesThatArgumentsRestate) {
  NativeRunner faulty = native_with({"kernel-assumes-contiguous"});
  const Program program = program_of(R"(
      input x: float32[6, 6, 6, 6] channels_last
      y, mean, rstd = aten.native_group_norm.default(x, None, None, 6, 6, 36, 1, 1e-05)
      output y)");
  const Verdict verdict = judge(faulty, program, Target::of("native"));
  const Hit result = minimise(faulty, verdict.hits.at(0), [] { return true; });
  const Input& x = result.program.inputs.at(0);
  EXPECT_EQ(x.sizes, std::vector<Size>(x.sizes.size(), 2)) << result.program;
}

// As on a GPU, where an index that is out of range costs the worker.
TEST(Minimising, SendsAGpuNoCandidateThatTheCpuRejects) {
  struct Gpu final : Runner {
    NativeRunner cpu = native_with({"kernel-assumes-contiguous"});
    int rejections = 0;
    int asserts = 0;

    Report run(const Program& program, const Target& target) override {
      Report report = cpu.run(program, target);
      asserts += has_rejection(report) ? 1 : 0;
      return report;
    }
    bool is_rejected_by_cpu(const Program& program, const Target& target) override {
      const bool is_rejected = has_rejection(cpu.run(program, target));
      rejections += is_rejected ? 1 : 0;
      return is_rejected;
    }
  } gpu;
  const Program program = program_of(R"(
      input x: float32[6, 6, 6, 6] channels_last
      y, mean, rstd = aten.native_group_norm.default(x, None, None, 6, 6, 36, 1, 1e-05)
      output y)");
  Hit hit = judge(gpu, program, Target::of("native")).hits.at(0);
  hit.keeps_operators = true;
  minimise(gpu, hit, [] { return true; });
  EXPECT_GT(gpu.rejections, 0);
  EXPECT_EQ(gpu.asserts, 0);
}

class Fault : public testing::TestWithParam<std::string_view> {};

INSTANTIATE_TEST_SUITE_P(, Fault, testing::ValuesIn(tracer::kFaultNames));

// 30 CPU seconds are worth some three times as many programs.
TEST_P(Fault, IsFoundBlindAndMinimised) {
  constexpr uint64_t kPrograms = 3000;
  NativeRunner faulty = native_with({std::string(GetParam())});
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    std::optional<Program> smallest;
    for (uint64_t index = 0; index < kPrograms && !smallest; ++index) {
      SeededChoices choices(seed, index);
      const Program program = generate(choices, libtorch(), {.native_only = true});
      const Verdict verdict = judge(faulty, program, Target::of("native"));
      if (verdict.hits.empty() || meets_batch_norm_backward(program)) continue;
      if (!judged(program).hits.empty()) continue;
      smallest = minimise(faulty, verdict.hits[0], [] { return true; }).program;
    }
    ASSERT_TRUE(smallest) << "with seed " << seed;
    EXPECT_LE(smallest->calls.size(), 4U) << *smallest;
    EXPECT_TRUE(judged(*smallest).hits.empty()) << *smallest;
  }
}

}  // namespace
}  // namespace stridefuzz
