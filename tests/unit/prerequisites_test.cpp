#include "oracle/repro/prerequisites.h"

#include "program/text.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

const Environment kFound{.surroundings = {{{"import", "mine"}},
                                          {{"TORCHINDUCTOR_FREEZING", "1"}},
                                          {{"compiler", "g++"}, {"cpu", "AVX2"}}}};

Prerequisites of_finding_in(const char* pipeline, bool dynamic = false) {
  return prerequisites_of({.target = Target::of(pipeline, dynamic)}, kFound);
}

TEST(Prerequisites, AreThoseThatThePipelineCanDependOn) {
  EXPECT_EQ(to_text(of_finding_in("decomp")), R"(requires import="mine")");
  EXPECT_EQ(to_text(of_finding_in("triton", true)),
            R"(requires TORCHINDUCTOR_FREEZING="1" import="mine" shapes="dynamic")");
  EXPECT_EQ(to_text(beyond_repro(of_finding_in("inductor"))),
            R"(requires TORCHINDUCTOR_FREEZING="1" compiler="g++" cpu="AVX2")");
}

TEST(Prerequisites, AreMetOnlyAsTheyWere) {
  const Pipeline* inductor = pipeline_named("inductor");
  const auto why_not_with = [&](Prerequisites Surroundings::*part, const Prerequisites& now) {
    Environment environment = kFound;
    environment.surroundings.*part = now;
    return why_not_as_found(of_finding_in("inductor"), inductor, environment);
  };
  EXPECT_EQ(why_not_with(&Surroundings::of_all, {{"import", "mine"}, {"import", "a_fix"}}), "");
  EXPECT_EQ(why_not_with(&Surroundings::of_all, {}), R"(it was found with import="mine")");
  EXPECT_EQ(why_not_with(&Surroundings::of_cpp_kernels, {{"compiler", "clang++"}, {"cpu", "AVX2"}}),
            R"(it was found with compiler="g++")");
  EXPECT_EQ(why_not_with(&Surroundings::of_inductor,
                         {{"TORCHINDUCTOR_FREEZING", "1"}, {"TORCHINDUCTOR_CPP_WRAPPER", "1"}}),
            R"(it was found without TORCHINDUCTOR_CPP_WRAPPER="1")");
  EXPECT_EQ(why_not_as_found({}, nullptr, kFound), "");
}

TEST(Prerequisites, LeaveEitherModeOpenUnlessTheyNameOne) {
  const Target dynamic = Target::of("aot_eager", true);
  EXPECT_TRUE(may_be_of_mode({}, dynamic));
  EXPECT_TRUE(may_be_of_mode(of_finding_in("aot_eager", true), dynamic));
  EXPECT_FALSE(may_be_of_mode(of_finding_in("aot_eager", false), dynamic));
}

}  // namespace
}  // namespace stridefuzz
