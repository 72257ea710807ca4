#include <gtest/gtest.h>

#include "engine/native_runner.h"
#include "generators/dice.h"
#include "laws/fitting.h"
#include "oracle/repro/public_forms.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

// Of real calls on two operands in random layouts.
std::optional<std::string> law_of(const std::string& call) {
  std::vector<laws::Probe> probes;
  for (uint64_t index = 0; index < 60; ++index) {
    Program program = program_of(
        "input x: float32[2, 4, 3, 3]\ninput w: float32[2, 4, 3, 3]\ny = " + call + "\noutput y");
    SeededChoices choices(1, index);
    Dice dice(choices);
    for (Input& input : program.inputs)
      input.layout = dice.arrangement(4, dice.weighted(Policy().layouts));
    const auto values =
        NativeRunner().run(program, Target::in_engine()).runs.at(0).eager.at(Role::value);
    laws::Probe& probe = probes.emplace_back(laws::Probe{.result = values.back()->geometry});
    for (const std::string& operand : program.calls[0].operands())
      probe.operands.push_back(values.at(program.index_of(operand))->geometry);
  }
  const std::optional<laws::Law> law = laws::first_fitting(laws::of_a_call(), probes);
  return law ? std::optional(law->name) : std::nullopt;
}

TEST(Laws, AreThoseOfEager) {
  EXPECT_EQ(law_of("aten.add.Tensor(x, w)"), "the operands' elementwise order");
  EXPECT_EQ(law_of("aten.softmax.int(x, 1)"), "contiguous");
  EXPECT_EQ(law_of("aten.avg_pool2d.default(x, [1, 1])"),
            "suggest_memory_format of the first operand");
  EXPECT_EQ(law_of("aten.transpose.int(x, 0, 1)"), std::nullopt);
}

std::string first_public_form(const std::string& call) {
  const std::vector<std::string> forms =
      public_forms_of(program_of("input x: float32[2, 2]\n" + call + "\noutput y"), 0);
  return forms.empty() ? "" : forms[0];
}

TEST(PublicForms, AreWhatAUserWrites) {
  EXPECT_EQ(first_public_form("y = aten.roll.default(x, [1], [0])"), "y = x.roll(1, 0)");
  EXPECT_EQ(first_public_form("y = aten.pow.Scalar(-2, x)"), "y = (-2) ** x");
  EXPECT_EQ(first_public_form("y = aten.slice.Tensor(x, -2, 1, None, 2)"), "y = x[..., 1::2, :]");
  EXPECT_EQ(first_public_form("y = aten.reflection_pad1d.default(x, [1, 1])"),
            "y = F.pad(x, [1, 1], mode=\"reflect\")");
  EXPECT_EQ(first_public_form("y, m, r = aten.native_layer_norm.default(x, [2], None, None, 0.1)"),
            "y = F.layer_norm(x, [2], None, None, 0.1)");
  EXPECT_EQ(first_public_form("y = aten._neg_view.default(x)"), "");
}

}  // namespace
}  // namespace stridefuzz
