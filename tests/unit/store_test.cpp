#include "fuzz/store/store.h"

#include "fuzz/os/files.h"
#include "fuzz/store/known.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

class Stored : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(home_); }

  static Contents one_run(const std::string& id) {
    StoredRun run{.id = id, .round = 1, .command = "run", .is_finished = true};
    run.counts.cpu_seconds = 1;
    return {.runs = {run}, .origin = id};
  }

  static void add_finding(Contents& all, const std::string& id, std::vector<Trigger> triggers) {
    Record& record = all.records[id] = {.id = id, .changed_in = 1, .tested_in = 1};
    record.what.triggers = std::move(triggers);
    all.files[id] = {{"repro.py", id}, {"program.sfz", record.what.triggers[0].id}};
  }

  const fs::path home_ = make_temporary_folder();
};

TEST_F(Stored, JobsOutliveTheirRunUntilTheyAreFinished) {
  Store(home_, Store::Access::write).commit({.jobs = {{"a", {.program = "text"}}, {"b", {}}}});
  Store(home_, Store::Access::write).commit({.finished_jobs = {"b"}});
  const Contents all = Store(home_, Store::Access::read).load();
  EXPECT_EQ(all.jobs.at("a").program, "text");
  EXPECT_EQ(all.pending(), 1U);
}

TEST_F(Stored, AMergedJobWaitsUntilItsOwnFolderHasFinishedIt) {
  Contents shard = one_run("shard");
  shard.jobs = {{"a", {}}, {"b", {}}};
  Store store(home_, Store::Access::write);
  store.commit(merged(store.load(), {shard}));
  store.commit(merged(store.load(), {one_run("other")}));
  EXPECT_EQ(store.load().pending(), 2U);
  shard.runs = one_run("shard's second night").runs;
  shard.jobs.erase("a");
  store.commit(merged(store.load(), {shard}));
  EXPECT_EQ(store.load().jobs.size(), 1U);
  EXPECT_TRUE(store.load().jobs.contains("b"));
}

TEST_F(Stored, AnEarlierFindingAndItsBugAreMergedIntoOne) {
  Contents earlier = one_run("earlier");
  add_finding(earlier, "sinh-value-inductor", {{"sinh-value-inductor"}});
  Contents later = one_run("later");
  add_finding(later, "exp-value-inductor", {{"sinh-value-inductor", {}, "inductor"}});
  EXPECT_EQ(merged({}, {earlier, later}).records.size(), 1U);
  EXPECT_EQ(merged({}, {later, earlier}).records.size(), 1U);
}

TEST_F(Stored, AMergeKeepsTheProgramOfEachFoldersTrigger) {
  Contents one = one_run("one");
  add_finding(one, "exp-value-inductor", {{"sinh-value-inductor", {}, "inductor"}});
  Contents other = one_run("other");
  add_finding(other, "exp-value-inductor", {{"cosh-value-inductor", {}, "inductor"}});
  other.files["exp-value-inductor"]["tanh.trigger.sfz"] = "";
  Contents own = one_run("own");
  add_finding(own, "exp-value-inductor", {{"expm1-value-inductor", {}, "inductor"}});
  own.files["exp-value-inductor"]["erf.trigger.sfz"] = "";
  const Contents all = merged(own, {one, other});
  EXPECT_EQ(all.records.at("exp-value-inductor").what.triggers.size(), 3U);
  for (const std::string name : {"tanh", "erf", "expm1-value-inductor"})
    EXPECT_TRUE(all.files.at("exp-value-inductor").contains(name + ".trigger.sfz")) << name;
  EXPECT_EQ(all.files.at("exp-value-inductor").at("cosh-value-inductor.trigger.sfz"),
            "cosh-value-inductor");
}

TEST_F(Stored, ARenamedFindingTakesItsHitsAlong) {
  Contents all = one_run("one");
  for (const std::string id : {"a-value", "b-value"}) {
    add_finding(all, id, {{id}});
    all.tallies[{"origin", id, kHits}] = 2;
  }
  Store store(home_, Store::Access::write);
  store.commit(all);
  store.commit({.renamed = {{"a-value", "b-value"}}});
  const std::vector<Record> records = store.load().listed(1);
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records[0].hits, 4U);
}

TEST_F(Stored, ReadingAnEarlierDatabaseLeavesItAsItIsAndMakesEachIdATrigger) {
  fs::copy(STRIDEFUZZ_SOURCE "/tests/released/670e9e0/campaign/campaign.db", home_);
  const std::string before = whole_file(home_ / kStoreFileName);
  const Contents all = Store(home_, Store::Access::read).load();
  EXPECT_EQ(whole_file(home_ / kStoreFileName), before);
  ASSERT_FALSE(all.records.empty());
  for (const auto& [id, record] : all.records) {
    EXPECT_EQ(record.what.triggers, (std::vector<Trigger>{{id, record.what.op}}));
  }
}

TEST_F(Stored, ANoteThatOnlyLooksLikeATriggerStaysANote) {
  write_file(home_ / "mine.txt", "roll-stride trigger=a/transposed input\n");
  EXPECT_EQ(read_known(home_ / "mine.txt").at("roll-stride").note, "trigger=a/transposed input");
}

}  // namespace
}  // namespace stridefuzz
