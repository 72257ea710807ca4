// The oracle against the real PyTorch of this build.

#include "fuzz/workers/python_runner.h"
#include "oracle/reduce/minimise.h"
#include "oracle/reduce/reductions/reductions.h"
#include "program/build_info.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

PythonRunner& pytorch() {
  static PythonRunner runner({.python = std::string(kBuiltForPython), .device = "cpu"});
  return runner;
}

std::set<std::string> ids_in(const Verdict& verdict) {
  std::set<std::string> ids;
  for (const Hit& hit : verdict.hits) ids.insert(id_of(hit.cause));
  return ids;
}

TEST(PyTorch, RunsGeneratedProgramsOnTheLayoutsThatTheyState) {
  int valid = 0;
  for_all(200, [&] {
    const Program program = *arbitrary_program(libtorch());
    const Verdict verdict = judge(pytorch(), program, Target::of("eager"));
    if (verdict.status != Verdict::Status::compared) return;
    ++valid;
    RC_ASSERT(verdict.hits.empty());
    for (size_t b = 0; b < program.bindings.size(); ++b) {
      for (size_t i = 0; i < program.inputs.size(); ++i) {
        const Input& input = program.inputs[i];
        const Geometry stated = geometry_of(input.sizes, input.layout, program.bindings[b]);
        const Geometry made = verdict.eager[b].at(Role::value)[i]->geometry;
        RC_ASSERT(made == stated || (made.sizes == stated.sizes && made.numel() == 0));
      }
    }
  });
  EXPECT_GE(valid, 190);
}

const Program kPlantedAmongViews = program_of(R"(
    bind n=3
    bind n=5
    input x: float64[n, 6, 4] step=[1, 2, 1]
    input y: float32[4]
    a = aten.permute.default(x, [2, 0, 1])
    b = stridefuzz.planted.default(a)
    c = aten.slice.Tensor(b, 0, 1)
    d = aten.contiguous.default(c)
    e = aten.neg.default(y)
    output c
    output d
    output e)");

TEST(PyTorch, BlamesTheOperatorAndNothingThatFollowsIt) {
  for (const Target target : {Target::of("fake"), Target::of("fake", true), Target::of("decomp"),
                              Target::of("aot_eager"), Target::of("aot_eager", true)}) {
    EXPECT_EQ(
        ids_in(judge(pytorch(), kPlantedAmongViews, target)),
        std::set<std::string>{target == Target::of("decomp") ? "stridefuzz.planted-stride"
                                                             : "stridefuzz.planted-stride-meta"})
        << target.label();
  }
}

TEST(PyTorch, MinimisesToThePlainestProgram) {
  const Verdict verdict = judge(pytorch(), kPlantedAmongViews, Target::of("fake", true));
  const Hit smallest = minimise(pytorch(), verdict.hits.at(0), [] { return true; });
  EXPECT_EQ(smallest.program, program_of("input x0: float32[2, 2] order=[1, 0]\n"
                                         "v0 = stridefuzz.planted.default(x0)\n"
                                         "output v0"));
  EXPECT_FALSE(smallest.target.dynamic);
}

// A bug is planted beside a generated program, so this holds whatever PyTorch has fixed.
TEST(PyTorch, MinimisingKeepsEveryCause) {
  int minimised = 0;
  for_all(25, [&] {
    Program program = *rc::gen::noShrink(arbitrary_program(libtorch(), {.max_calls = 6}));
    program.inputs.push_back({"turned", DType::float32, {3, 5}, Arrangement{.order = {1, 0}}});
    program.calls.push_back({{"last"}, "stridefuzz.planted.default", {Arg::tensor("turned")}});
    program.outputs.push_back({"last"});
    const Verdict verdict = judge(pytorch(), program, Target::of("decomp"));
    for (const Hit& hit : verdict.hits) {
      const Program smaller = minimise(pytorch(), hit, [] { return true; }).program;
      RC_ASSERT(complexity_of(smaller) < complexity_of(program));
      RC_ASSERT(ids_in(judge(pytorch(), smaller, hit.target)).contains(id_of(hit.cause)));
      ++minimised;
    }
  });
  EXPECT_GE(minimised, 20);  // Python's eager refuses a few, and decomp refuses some.
}

TEST(PyTorch, DropsWhatEagerRefusesOrDoesNotRepeat) {
  const auto status_of = [](const std::string& call, std::string_view pipeline = "decomp") {
    const Program program = program_of("input x: float32[8, 9]\ny = " + call + "\noutput y");
    return judge(pytorch(), program, Target::of(pipeline)).status;
  };
  EXPECT_EQ(status_of("aten.neg.default(x)"), Verdict::Status::compared);
  EXPECT_EQ(status_of("aten.view.default(x, [5])"), Verdict::Status::invalid);
  EXPECT_EQ(status_of("aten.normal.Tensor_float(x)", "eager"), Verdict::Status::unrepeatable);
}

TEST(PyTorch, JudgesTheLayoutsOfAProgramWithRandomNumbers) {
  const Program program = program_of(R"(
      input x: float32[8, 9] order=[1, 0]
      a = stridefuzz.planted.default(x)
      b = aten.normal.Tensor_float(a)
      output b)");
  const Verdict verdict = judge(pytorch(), program, Target::of("decomp"));
  EXPECT_TRUE(ids_in(verdict).contains("stridefuzz.planted-stride"));
  for (const Hit& hit : verdict.hits) EXPECT_TRUE(is_metadata(hit.cause.kind)) << id_of(hit.cause);
}

// With one element in each group, the gradient is zero: the difference of two large, equal terms.
TEST(PyTorch, TakesCancellationInsideAnOperatorForRounding) {
  const Program program = program_of(R"(
      bind n=2
      bind n=3
      bind n=9
      input x: float32[n, 3] requires_grad
      input weight: float32[3]
      y = aten.group_norm.default(x, 3, weight)
      z = aten.mul.Tensor(y, 1000)
      output z tangent)");
  const Verdict verdict = judge(pytorch(), program, Target::of("decomp"));
  EXPECT_EQ(verdict.status, Verdict::Status::compared);
  EXPECT_EQ(ids_in(verdict), std::set<std::string>{});
}

TEST(PyTorch, CountsARefusalAndReportsNothing) {
  const Program program = program_of("input x: int64[4]\ny = aten.nonzero.default(x)\noutput y");
  const Verdict verdict = judge(pytorch(), program, Target::of("fake"));
  EXPECT_EQ(verdict.status, Verdict::Status::refused);
  EXPECT_TRUE(verdict.hits.empty());
}

}  // namespace
}  // namespace stridefuzz
