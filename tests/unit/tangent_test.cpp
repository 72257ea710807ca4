#include "eager/run.h"
#include "eager/tensors.h"
#include "tests/unit/support.h"
#include "tracer/compiled.h"

namespace stridefuzz {
namespace {

int copies_for(const std::string& tangent_layout) {
  const Program program = program_of(
      "input x: float32[2, 1, 4, 5] order=[3, 0, 1, 2] requires_grad\ny = "
      "aten.sin.default(x)\noutput y tangent " +
      tangent_layout);
  const Tensors inputs{make_input(program.inputs[0], {}, at::kCPU, 0).tensor};
  tracer::Compiled compiled(program, {}, at::kCPU);
  tracer::Interpreter interpreter = compiled.prepare(inputs);
  const Tensors tangents = make_tangents(program, interpreter.forward(inputs), 0);
  EXPECT_TRUE(interpreter.backward(tangents)[0].allclose(tangents[0].mul(inputs[0].cos())));
  return interpreter.tangents_copied();
}

TEST(Tangent, IsCopiedOnlyIfItsLayoutIsNotTheRecordedOne) {
  EXPECT_EQ(copies_for("order=[3, 0, 1, 2]"), 0);
  EXPECT_EQ(copies_for("order=[1, 3, 0, 2]"), 0);  // Only a dimension of size 1 has moved.
  EXPECT_EQ(copies_for(""), 1);
  EXPECT_EQ(copies_for("order=[3, 0, 1, 2] step=[1, 1, 0, 1]"), 1);
}

}  // namespace
}  // namespace stridefuzz
