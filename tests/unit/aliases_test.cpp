// A later release may give a cause another id. What users have stored under the old one still
// counts.

#include "fuzz/store/aliases.h"

#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/store/store.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

constexpr const char* kToday = "new_zeros-escape-native";
constexpr const char* kEarlier = "factory-escape";

class Aliases : public testing::Test {
 protected:
  void TearDown() override {
    id_aliases = released_;
    fs::remove_all(home_);
  }

  static stridefuzz::Setup faulty() {
    return {.targets = {Target::in_engine()}, .device = "cpu", .faults = {"escaped-factory"}};
  }

  int run_in(const std::string& folder, KnownFindings known = {}) const {
    return run({.setup = faulty(),
                .programs = 20,
                .policy = {.ops = {"aten.new_zeros.default"}, .max_calls = 1},
                .out = home_ / folder,
                .known = std::move(known)});
  }

  std::vector<Record> stored_in(const std::string& folder) const {
    const Contents all = Store(home_ / folder, Store::Access::read).load();
    return all.listed(all.last_round());
  }

  // As a release with the earlier id would have left it.
  void make_earlier_folder() const {
    ASSERT_EQ(run_in("today"), kExitFindings);
    Contents all = Store(home_ / "today", Store::Access::read).load();
    Record record = all.records.at(kToday);
    Files files = all.files.at(kToday);
    for (auto& [name, text] : files)
      text.replace(text.find(kToday), std::string_view(kToday).size(), kEarlier);
    record.id = kEarlier;
    record.what.repro = std::string("findings/") + kEarlier + "/repro.sfz";
    record.patterns.clear();
    all.runs[0].id = "earlier";
    Store(home_ / "earlier", Store::Access::write)
        .commit({.runs = all.runs, .records = {{kEarlier, record}}, .files = {{kEarlier, files}}});
  }

  const fs::path home_ = fs::path(testing::TempDir()) / ("aliases-" + std::to_string(getpid()));
  const std::multimap<std::string, std::string> released_ = id_aliases;
};

TEST_F(Aliases, LetAKnownFileMatch) {
  EXPECT_EQ(run_in("without", {{kEarlier, {}}}), kExitFindings);
  id_aliases.emplace(kToday, kEarlier);
  EXPECT_EQ(run_in("with", {{kEarlier, {}}}), kExitNothingNew);
  EXPECT_EQ(replay({.setup = faulty(), .paths = {home_ / "without"}, .known = {{kEarlier, {}}}}),
            kExitNothingNew);
}

TEST_F(Aliases, KeepAStoredFindingOpenAndCountItsHits) {
  make_earlier_folder();
  id_aliases.emplace(kToday, kEarlier);
  EXPECT_EQ(run_in("earlier"), kExitNothingNew);
  const std::vector<Record> records = stored_in("earlier");
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records[0].id, kEarlier);
  EXPECT_TRUE(records[0].is_open() && records[0].tested_in == 2);
  EXPECT_GT(records[0].hits, 0U);
}

TEST_F(Aliases, MakeOneFindingOfBothIdsInAMerge) {
  make_earlier_folder();
  id_aliases.emplace(kToday, kEarlier);
  EXPECT_EQ(merge({{home_ / "today"}, home_ / "earlier"}), kExitNothingNew);
  const std::vector<Record> records = stored_in("earlier");
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records[0].hits, stored_in("today").at(0).hits);
  EXPECT_TRUE(fs::exists(home_ / "earlier" / records[0].what.repro));
}

}  // namespace
}  // namespace stridefuzz
