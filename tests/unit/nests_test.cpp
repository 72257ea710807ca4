#include "fuzz/sources/sources.h"
#include "program/validate.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

TEST(Nests, HaveEveryKindOfLoopAndFeedEachOther) {
  const Policy usual;
  const Policy policy = source_named("nests")->order({Stock(), usual}).policy;
  std::set<std::string> seen;
  size_t calls = 0;
  size_t fed = 0;
  for (int seed = 0; seed < 300; ++seed) {
    const Program program = generated(seed, policy);
    ASSERT_FALSE(validate(program)) << program;
    const std::set<std::string> used = program.used_names();
    for (const Call& call : program.calls) {
      seen.insert(short_name(call.op));
      fed += used.contains(call.results[0]) ? 1 : 0;
    }
    calls += program.calls.size();
  }
  for (const char* op : {"permute", "repeat_interleave", "unfold", "constant_pad_nd",
                         "slice_scatter", "argmax", "var_mean", "sort", "index_select", "index_put",
                         "full", "view_as_complex", "copy_", "fmod"})
    EXPECT_TRUE(seen.contains(op)) << op;
  EXPECT_GT(fed, calls * 2 / 3);
}

}  // namespace
}  // namespace stridefuzz
