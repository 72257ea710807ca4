#include "oracle/locate/locate.h"

#include "oracle/reduce/reductions/reductions.h"
#include "program/validate.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

// `aliases`: for each value, the first that has its storage.
std::string blamed_in(const std::string& statements, const std::vector<size_t>& aliases) {
  FactsByRole facts;
  for (const size_t alias : aliases)
    facts[Role::value].emplace_back(TensorFacts{.dtype = "float32", .alias = alias});
  const Target target = Target::of("aot_eager");
  const Hit hit{.cause = {.kind = Kind::value, .context = WholePipeline{target.pipeline}},
                .target = target,
                .program = program_of("input x: float32[4]\n" + statements + "\noutput x"),
                .eager = {facts}};
  return id_of(settled_cause(hit)) + (is_caveat(hit) ? " (caveat)" : "");
}

TEST(Culprit, IsWhatNoPlainOperatorCouldReplace) {
  EXPECT_EQ(blamed_in("y = aten.unfold.default(x, 0, 1, 2)\nz = aten.mul_.Tensor(y, 3)", {0, 0, 0}),
            "unfold-value-aot_eager");
  EXPECT_EQ(blamed_in("y = aten.t.default(x)\nz = aten.tril_.default(y)", {0, 0, 0}),
            "tril_-value-aot_eager");
  EXPECT_EQ(blamed_in("y = aten.alias.default(x) no_grad", {0, 0}),
            "program-value-aot_eager-no_grad");
  EXPECT_EQ(
      blamed_in("input w: float32[2] strides=[1] shares=x\ny = aten.neg_.default(w)", {0, 0, 0}),
      "program-value-aot_eager-shared");
}

TEST(Culprit, IsNotTheCallThatOnlyShowsTheSignOfAZero) {
  EXPECT_EQ(blamed_in("y = aten.frac.default(x)\nz = aten.signbit.default(y)", {0, 1, 2}),
            "frac-value-aot_eager");
  EXPECT_EQ(blamed_in("z = aten.signbit.default(x)", {0, 1}), "signbit-value-aot_eager");
}

TEST(Culprit, IsNoOperatorIfAnUnusedOutputBringsNanIntoAGradient) {
  const auto id_if = [](bool is_nan, const std::string& tangent) {
    const Target target = Target::of("aot_eager");
    FactsByRole facts;
    for (size_t alias = 0; alias < 3; ++alias)
      facts[Role::value].emplace_back(TensorFacts{.dtype = "float32", .alias = alias});
    for (int i = 0; i < 2; ++i)
      facts[Role::output].emplace_back(TensorFacts{.requires_grad = true});
    return id_of(settled_cause(
        {.cause = {.kind = Kind::value, .context = WholePipeline{target.pipeline, Phase::backward}},
         .target = target,
         .phase = Phase::backward,
         .evidence = Mismatch{.kind = Kind::value, .is_nan = is_nan},
         .program = program_of("input x: float32[2] requires_grad\ny = aten.sqrt.default(x)\n"
                               "z = aten.mul.Tensor(x, 3)\noutput z tangent\noutput y" +
                               tangent),
         .eager = {facts},
         .is_minimal = true}));
  };
  EXPECT_EQ(id_if(true, ""), "unused_output-value-aot_eager-backward");
  EXPECT_EQ(id_if(false, ""), "sqrt-value-aot_eager-backward");
  EXPECT_EQ(id_if(true, " tangent"), "sqrt-value-aot_eager-backward");
}

TEST(Culprit, IsACaveatOnlyWhereAnIntermediatesLayoutIsObserved) {
  EXPECT_EQ(blamed_in("y = aten.as_strided.default(x, [2], [2])", {0, 0}),
            "as_strided-value-aot_eager");
  EXPECT_EQ(
      blamed_in("y = aten.sin.default(x)\nz = aten.as_strided.default(y, [2], [2])", {0, 1, 1}),
      "as_strided-value-aot_eager (caveat)");
}

Hit failing_in_aot_eager(const Program& program) {
  const Target target = Target::of("aot_eager");
  return {.cause = {.kind = Kind::error, .context = WholePipeline{target.pipeline}},
          .target = target,
          .program = program};
}

Program write_of_a_gradient(const std::string& call) {
  return tidied(program_of(R"(
      input x: float32[3]
      input index: int64[3] below=3
      input source: float32[3] requires_grad
      y = )" + call + "\noutput y"));
}

TEST(Culprit, IsNoOperatorIfAnyWriteOfAGradientWouldDo) {
  for (const char* call : {"aten.copy_.default(x, source)", "aten.add_.Tensor(x, source)",
                           "aten.index_put_.default(x, [index], source)",
                           "aten.scatter_add_.default(x, 0, index, source)"}) {
    const Program program = write_of_a_gradient(call);
    const Program proposed = simplify_operators(failing_in_aot_eager(program)).back();
    ASSERT_FALSE(validate(proposed)) << proposed;
    const Program plainer = tidied(proposed);
    EXPECT_TRUE(complexity_of(plainer) < complexity_of(program)) << call;
    EXPECT_EQ(id_of(settled_cause(failing_in_aot_eager(plainer))), "write-error-aot_eager") << call;
  }
}

TEST(Culprit, IsNoOperatorIfAWriteChangesASavedTensor) {
  for (const char* call : {"aten.atan2_.default(x, source)", "aten.mul_.Tensor(x, source)"}) {
    Hit hit = failing_in_aot_eager(write_of_a_gradient(call));
    const Error error{"RuntimeError", "it has been modified by an inplace operation",
                      Phase::backward};
    hit.evidence = find_mismatches(stridefuzz::Run{.error = error}, hit.target).at(0);
    EXPECT_EQ(id_of(settled_cause(hit)), "saved_tensor-error-aot_eager") << call;
  }
}

TEST(Culprit, IsAWriteThatNoPlainerOneCanReplace) {
  const Program program = write_of_a_gradient("aten.atan2_.default(x, source)");
  EXPECT_EQ(id_of(settled_cause(failing_in_aot_eager(program))), "atan2_-error-aot_eager");
}

}  // namespace
}  // namespace stridefuzz
