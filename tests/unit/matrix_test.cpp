// Planted bugs against all that might hide them. tests/planted has the bugs.

#include <boost/algorithm/string/replace.hpp>

#include "fuzz/workers/python_runner.h"
#include "oracle/blame/judge.h"
#include "oracle/locate/locate.h"
#include "oracle/reduce/minimise.h"
#include "program/build_info.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

struct PlantedBug {
  Kind kind;
  std::string statements;
  bool is_write = false;
};

const std::string kInput = "input x: float32[3, 4] order=[1, 0]\n";
const std::string kSound = "y = aten.cos.default(x)\noutput y\n";
const std::vector<PlantedBug> kBugs{
    {Kind::value, "y = aten.tanh.default(x)\noutput y\n"},
    {Kind::value, "y = aten.neg.default(x)\nz = aten.sin_.default(y)\noutput y\n", true},
    {Kind::stride, "y = aten.erf.default(x)\noutput y\n"},
    {Kind::error, "y = aten.asinh.default(x)\noutput y\n"},
    {Kind::value,
     "input w: float32[4] requires_grad\ny = aten.softplus.default(w)\noutput y tangent\n"}};

struct Context {
  std::string name;
  std::string statements;                    // They may use x.
  std::optional<Exemption> exemption;        // The one that they earn,
  std::string pipeline = "backend:planted";  // in this pipeline.
};

std::ostream& operator<<(std::ostream& out, const Context& context) { return out << context.name; }

std::vector<Context> contexts() {
  using enum Exemption;
  // clang-format off
  std::vector<Context> all{
      {"nothing", ""},
      {"no_grad", "b = aten.sin.default(x) no_grad\noutput b"},
      {"autocast", "a = aten.t.default(x)\nb = aten.mm.default(x, a) autocast\noutput b"},
      {"after_break", "b = aten.sin.default(x) after_break\noutput b"},
      {"conj", "input a: complex64[2] conj\nb = aten.mul.Tensor(a, a)\noutput b"},
      {"neg", "input a: float32[2] neg\nb = aten.mul.Tensor(a, a)\noutput b"},
      {"bit_cast", "b = aten.view.dtype(x, torch.int32)\noutput b"},
      {"not_a_number", "b = aten.log.default(x)\noutput b"},
      {"random", "a = aten.sigmoid.default(x)\nb = aten.bernoulli.default(a)\noutput b", unrepeatable},
      {"uninitialised", "b = aten.empty_like.default(x)\noutput b"},
      {"race", "input i: int64[64] below=2\ninput a: float32[64]\ninput v: float32[64]\n"
               "b = aten.index_put.default(a, [i], v)\noutput b", race},
      {"tie", "a = aten.exp.default(x)\ns = aten.div.Tensor(a, a)\nb = aten.argmax.default(s)\noutput b", unstable},
      {"equal_keys", "input k: int64[12] below=3\ninput a: float32[12]\ns, i = aten.sort.default(k)\n"
                     "b = aten.gather.default(a, 0, i)\noutput i\noutput b", tie},
      {"only_padding", "input a: float32[2, 2, 2, 2]\n"
                       "m, b = aten.max_pool3d_with_indices.default(a, [1, 1, 2], [1], [0, 0, 1], [1, 1, 3])\n"
                       "output b", tie, "decomp"},
      {"overlapping_result", "input a: float32[2, 3] strides=[16, 16]\ninput v: float32[3]\n"
                             "b = aten.copy.default(a, v)\noutput b", race},
      {"hidden_write", "input a: float32[4] requires_grad\ns = aten.mul.Tensor(a, a)\n"
                       "v = aten.view.dtype(s, torch.int32)\nn = aten.zero_.default(v)\n"
                       "b = aten.sin.default(s)\noutput b tangent", hidden_write, "functionalize"},
      {"expanded", "input a: float32[2, 3] step=[0, 1] requires_grad\nb = aten.sin.default(a)\n"
                   "output b tangent", summed_gradient},
      {"gradient_layout", "input a: float32[2, 3] requires_grad\nb = aten.mul.Tensor(a, 2)\n"
                          "output b tangent order=[1, 0]", gradient_layout},
      {"view_of_intermediate", "a = aten.sin.default(x)\nb = aten.narrow.default(a, 1, 1, 2)\noutput b", view_layout},
      {"scratch", "input a: float32[4]\nb, buffer = aten.log_sigmoid_forward.default(a)\noutput b", optional_result, "decomp"},
      {"unasked", "input a: float32[3, 4]\ninput k: float32[4]\n"
                  "n, m, r = aten.native_layer_norm.default(a, [4], k, k, 1e-05)\n"
                  "b, c, d = aten.native_layer_norm_backward.default(n, a, [4], m, r, k, k, [True, False, False])\n"
                  "output b", optional_result, "decomp"},
      {"written_input", "input a: float32[2, 3]\nn = aten.neg_.default(a)\nb = aten.t.default(a)\noutput b",
       written_alias, "functionalize"},
      {"statistics", "input mean: float32[4]\ninput given: float32[4] positive\ninput a: float32[3, 4]\n"
                     "var = aten.alias.default(given)\n"
                     "n, m, r = aten._native_batch_norm_legit.default(a, None, None, mean, var, False, 0.1, 1)\n"
                     "b = aten.alias.default(var)\noutput n\noutput b\noutput var",
       written_alias, "functionalize"},
      {"special_values", "input a: float32[8] among=[float(\"nan\"), float(\"-inf\"), -0.0, 3e38, 1e-39]\n"
                         "b = aten.sigmoid.default(a)\noutput b"},
      {"overflow", "input a: float32[2] among=[2e38]\nb = aten.hardswish.default(a)\noutput b", unstable},
      {"undefined_cast", "input a: float32[4] among=[1e20]\nb = aten._to_copy.default(a, dtype=torch.int32)\noutput b", unstable},
      {"sign_of_nan", "input a: float32[4] among=[-1.0]\ns = aten.sqrt.default(a)\nb = aten.signbit.default(s)\noutput b", unstable},
      {"float8", "b = aten.to.dtype(x, torch.float8_e4m3fn)\ninput a: uint16[2]\nc = aten.clone.default(a)\noutput b\noutput c"},
      {"large", "input a: float32[8193]\nb = aten.sum.default(a)\noutput b"}};
  // clang-format on
  for (const char* dtype : {"float64", "float16", "bfloat16", "int64", "int32", "int16", "int8",
                            "uint8", "bool", "complex64", "complex128"}) {
    all.push_back({dtype, std::string("a = aten.to.dtype(x, torch.") + dtype +
                              ")\nb = aten.mul.Tensor(a, a)\noutput b"});
  }
  return all;
}

PythonRunner& pytorch_for(const Target& target) {
  static const std::map<std::string, std::string> kFiles{{"backend:planted", "backend.py"},
                                                         {"decomp", "decompositions.py"},
                                                         {"functionalize", "functionalization.py"}};
  static std::map<std::string, PythonRunner> runners;
  const std::string& name = target.pipeline->name;
  const Setup setup{.python = std::string(kBuiltForPython),
                    .device = "cpu",
                    .imports = {STRIDEFUZZ_SOURCE "/tests/planted/" + kFiles.at(name)}};
  return runners.try_emplace(name, setup).first->second;
}

bool shows(const Verdict& verdict, Kind kind) {
  return std::ranges::any_of(verdict.hits, [&](const Hit& hit) { return hit.cause.kind == kind; });
}

bool uses(const Verdict& verdict, Exemption exemption) {
  return std::ranges::count(verdict.exempted, exemption, &Exempted::why) > 0;
}

class Beside : public testing::TestWithParam<Context> {
 protected:
  static Program with(const std::string& statements) {
    return program_of(kInput + GetParam().statements + "\n" + statements);
  }
};

INSTANTIATE_TEST_SUITE_P(, Beside, testing::ValuesIn(contexts()),
                         testing::PrintToStringParamName());

TEST_P(Beside, EachBugIsFoundAndNoAlarmIsFalse) {
  for (const std::string_view name : {"decomp", "functionalize", "backend:planted"}) {
    const Target target = Target::of(name);
    const Verdict sound = judge(pytorch_for(target), with(kSound), target);
    EXPECT_TRUE(sound.is_compared() && sound.hits.empty()) << name;
    if (GetParam().exemption && name == GetParam().pipeline) {
      EXPECT_TRUE(uses(sound, *GetParam().exemption)) << name;
    }
    for (const PlantedBug& bug : kBugs) {
      if (bug.is_write && target.pipeline->exposes_nodes()) continue;  // It replaces no write.
      EXPECT_TRUE(shows(judge(pytorch_for(target), with(bug.statements), target), bug.kind))
          << name << with(bug.statements);
    }
  }
}

TEST_P(Beside, NoBatchClearsABug) {
  const Target target = Target::of("backend:planted");
  std::vector<Program> programs;
  for (const PlantedBug& bug : kBugs) {
    // A batch that raises is split, and then the others have no neighbour.
    if (bug.kind != Kind::error) programs.push_back(program_of(kInput + bug.statements));
  }
  programs.insert(programs.end(), {with(kSound), program_of(kInput + kSound)});
  const auto cleared = clear_together(pytorch_for(target), programs, target);
  for (size_t i = 0; i + 2 < programs.size(); ++i) EXPECT_FALSE(cleared[i]) << programs[i];
  EXPECT_TRUE(cleared.back());
}

// Only a compiler takes these.
std::vector<Context> program_constructs() {
  // clang-format off
  return {
      {"number", "bind k=3\ninput n: float64[] number=k\nb = aten.mul.Tensor(x, round(n * x.size(0), 1))\noutput b"},
      {"captured", "input a: bool[5]\nn = aten.nonzero.default(a) captured\nb = aten.flip.default(n, [0])\noutput b"},
      {"seeded", "b = aten.dropout.default(x, 0.5, True) seeded\noutput b"},
      {"subclass", "input a: float32[2] subclass\nb = aten.sin.default(a)\noutput b"},
      {"wrapper", "input a: float32[2] wrapper\nb = aten.sin.default(a)\noutput b"},
      {"at_first", "bind\nbind\ninput a: float32[2] step=[2] at_first=float64\nb = aten.sin.default(a)\noutput b"},
      {"region", "p, = higher_order.vmap.begin(x)\ns = aten.sin.default(p)\nb, = higher_order.vmap.end(s)\noutput b"}};
  // clang-format on
}

class BesideConstruct : public Beside {};

INSTANTIATE_TEST_SUITE_P(, BesideConstruct, testing::ValuesIn(program_constructs()),
                         testing::PrintToStringParamName());

TEST_P(BesideConstruct, EachBugIsFoundAndNoAlarmIsFalse) {
  const Target target = Target::of("backend:planted");
  const Verdict sound = judge(pytorch_for(target), with(kSound), target);
  EXPECT_TRUE(sound.is_compared() && sound.hits.empty() && sound.unjudged_outputs == 0);
  for (const PlantedBug& bug : kBugs) {
    EXPECT_TRUE(shows(judge(pytorch_for(target), with(bug.statements), target), bug.kind))
        << with(bug.statements);
  }
  EXPECT_FALSE(takes_constructs_of(with(kSound), Target::of("decomp")));
}

// In each, OP is sound or has a bug, and nothing but the region's results can show which.
std::vector<Context> regions() {
  const auto one_block = [](const std::string& kind, const std::string& operands,
                            const std::string& results = "y,") {
    return Context{kind, "p, = higher_order." + kind + ".begin(" + operands + ")\ns = OP(p)\n" +
                             results + " = higher_order." + kind + ".end(s)"};
  };
  // clang-format off
  return {
      one_block("checkpoint", "x"), one_block("autocast", "x, enabled=True"), one_block("vmap", "x, in_dims=1"),
      one_block("grad", "x"), one_block("jvp", "x, x", "z, y"),
      {"cond", "input f: bool[] among=[0]\np, = higher_order.cond.begin(f, x)\na = aten.sin.default(p)\n"
               "q, = higher_order.cond.next(a)\ns = OP(q)\ny, = higher_order.cond.end(s)"},
      {"while_loop", "input n: int64[] among=[0]\ni, p = higher_order.while_loop.begin(n, x)\nt = aten.lt.Scalar(i, 2)\n"
                     "j, q = higher_order.while_loop.next(t)\nk = aten.add.Scalar(j, 1)\ns = OP(q)\n"
                     "m, y = higher_order.while_loop.end(k, s)"},
      {"scan", "input c: float32[4]\np, q = higher_order.scan.begin(c, x)\na = aten.add.Tensor(p, q)\ns = OP(a)\n"
               "z, y = higher_order.scan.end(a, s)"},
      {"function", "input w: float32[4] requires_grad\np, = higher_order.function.begin(w)\na = aten.sin.default(p)\n"
                   "g, q = higher_order.function.next(a)\ns = OP(g)\ny, = higher_order.function.end(s)\noutput y tangent"}};
  // clang-format on
}

class InsideRegion : public Beside {};

INSTANTIATE_TEST_SUITE_P(, InsideRegion, testing::ValuesIn(regions()),
                         testing::PrintToStringParamName());

TEST_P(InsideRegion, ABugIsFoundAndUnwrapped) {
  const Target target = Target::of("backend:planted");
  const auto calling = [](const std::string& op) {
    return program_of(kInput + boost::replace_all_copy(GetParam().statements, "OP", op) +
                      "\noutput y");
  };
  const Verdict sound = judge(pytorch_for(target), calling("aten.cos.default"), target);
  EXPECT_TRUE(sound.ran_whole() && sound.hits.empty());
  const Verdict wrong = judge(pytorch_for(target), calling("aten.tanh.default"), target);
  ASSERT_TRUE(shows(wrong, Kind::value));
  const Hit least = minimise(
      pytorch_for(target), wrong.hits[0], [] { return true; }, Depth::structure);
  EXPECT_FALSE(has_regions(least.program)) << least.program;
  EXPECT_EQ(settled_cause(least).op, "aten.tanh.default");
}

TEST(Rejected, IsAFindingOnlyIfThePipelineRunsIt) {
  const Target target = Target::of("backend:planted");
  const auto verdict_on = [&](const std::string& call) {
    return judge(pytorch_for(target), program_of(kInput + "y = " + call + " rejected\noutput y"),
                 target);
  };
  const Verdict both_raise = verdict_on("aten.mm.default(x, x)");
  EXPECT_TRUE(both_raise.is_compared() && both_raise.hits.empty());
  EXPECT_TRUE(shows(verdict_on("aten.bernoulli.default(x)"), Kind::accepts));
}

// It ends the backward, so it cannot be among the contexts.
TEST(WriteBack, HidesNoBugOfTheForward) {
  const Target target = Target::of("functionalize");
  const std::string context =
      kInput +
      "input a: float32[4]\ninput k: float32[4] requires_grad\n"
      "b = aten.mul_.Tensor(a, k)\nc = aten.cos.default(b)\noutput c tangent\n";
  const Verdict sound = judge(pytorch_for(target), program_of(context + kSound), target);
  EXPECT_TRUE(sound.hits.empty() && uses(sound, Exemption::write_back));
  for (const PlantedBug& bug : kBugs) {
    const Program alone = program_of(kInput + bug.statements);
    if (alone.has_backward()) continue;
    EXPECT_TRUE(
        shows(judge(pytorch_for(target), program_of(context + bug.statements), target), bug.kind))
        << alone;
  }
}

TEST(Appending, NeverTurnsDiffersIntoAgrees) {
  const Target target = Target::of("decomp");
  int found = 0;
  for_all(150, [&] {
    const PlantedBug& bug = kBugs[*rc::gen::inRange<size_t>(0, kBugs.size())];
    RC_PRE(!bug.is_write);
    const Program other = *rc::gen::noShrink(arbitrary_program(libtorch(), {.max_calls = 8}));
    const Program both = side_by_side({program_of(kInput + bug.statements), other});
    const Verdict verdict = judge(pytorch_for(target), both, target);
    // What comes after an error is not reached, and that is the backward too.
    RC_ASSERT(shows(verdict, bug.kind) || shows(verdict, Kind::error) || !verdict.is_compared());
    found += shows(verdict, bug.kind) ? 1 : 0;
  });
  EXPECT_GE(found, 140);
}

}  // namespace
}  // namespace stridefuzz
