// What release f0a9018 stored in a campaign's database.

#include "fuzz/store/store.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

TEST(Released, FeatureBitsStillMeanTheSame) {
  const Contents stored =
      Store(STRIDEFUZZ_SOURCE "/tests/released/f0a9018/campaign", Store::Access::read).load();
  std::set<uint64_t> bits;
  std::set<Feature::Kind> kinds;
  for (const std::string& text : stored.corpus) {
    for (const Feature feature : features_of(parse_program(text))) {
      bits.insert(feature.bits);
      kinds.insert(feature.kind());
    }
  }
  EXPECT_EQ(kinds.size(), 6U);
  EXPECT_EQ(bits, std::set(stored.features.begin(), stored.features.end()));
}

}  // namespace
}  // namespace stridefuzz
