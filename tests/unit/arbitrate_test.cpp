#include "oracle/witness/witness.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

bool asks_an_arbiter_about(const std::string& call) {
  struct Counter final : Runner {
    int runs = 0;

    Report run(const Program& /*program*/, const Target& /*target*/) override {
      ++runs;
      return {};
    }
  } runner;
  const Program program = parse_program(
      "stridefuzz program 3\ninput x: float32[3, 3] order=[1, 0]\ny = " + call + "\noutput y\n");
  arbitrate(runner, {.cause = {.kind = Kind::value},
                     .target = Target::of("aot_eager"),
                     .subject = Subject(program)});
  return runner.runs > 0;
}

TEST(Arbitration, DoesNotBlameEagerForWhereItsRandomNumbersLand) {
  EXPECT_FALSE(asks_an_arbiter_about("aten.alpha_dropout.default(x, 0.3, True) seeded"));
  EXPECT_TRUE(asks_an_arbiter_about("aten.alpha_dropout.default(x, 0.3, False)"));
}

}  // namespace
}  // namespace stridefuzz
