#include "fuzz/sources/sources.h"
#include "program/regions.h"
#include "program/validate.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

Policy policy_of_blocks(int real_size) {
  const Policy usual;
  Policy policy = source_named("blocks")->order({Stock(), usual}).policy;
  policy.variety.real_size = real_size;
  return policy;
}

TEST(Blocks, HaveEveryKindOfPartAndMostlyABackward) {
  constexpr int kPrograms = 300;
  std::set<std::string> seen;
  int trained = 0;
  int in_halves = 0;
  for (int seed = 0; seed < kPrograms; ++seed) {
    const Program program = generated(seed, policy_of_blocks(0));
    ASSERT_FALSE(validate(program)) << program;
    ASSERT_FALSE(is_long(program)) << program;
    for (const Call& call : program.calls) seen.insert(short_name(call.op));
    if (has_regions(program)) seen.insert("a region");
    trained += program.has_backward() ? 1 : 0;
    const Needs met = needs_met_by(program);
    in_halves += met.contains(Need::autocast) || met.contains(Need::half) ? 1 : 0;
  }
  for (const char* op :
       {"layer_norm", "rms_norm", "scaled_dot_product_attention", "repeat_interleave", "conv2d",
        "batch_norm", "group_norm", "embedding", "gather", "cross_entropy_loss", "_foreach_lerp_",
        "bitwise_and", "dropout", "instance_norm", "upsample_nearest2d", "amax", "a region"})
    EXPECT_TRUE(seen.contains(op)) << op;
  EXPECT_GT(trained, kPrograms / 2);
  EXPECT_GT(in_halves, kPrograms / 2);
}

TEST(Blocks, ReachFiveMillionElements) {
  int64_t most = 0;
  for (int seed = 0; seed < 3; ++seed) {
    const Program program = generated(seed, policy_of_blocks(100));
    ASSERT_FALSE(validate(program)) << program;
    most = std::max(most, storage_size(program.inputs[0], program.bindings[0]));
  }
  EXPECT_GT(most, 5'000'000);
}

}  // namespace
}  // namespace stridefuzz
