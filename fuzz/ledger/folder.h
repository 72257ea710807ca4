#pragma once

#include <atomic>

#include "fuzz/bugs/bugs.h"
#include "fuzz/ledger/settings.h"
#include "fuzz/report/summary.h"
#include "fuzz/store/store.h"
#include "generators/coverage.h"

namespace stridefuzz {

// One run's dealings with its folder: what it inherits, and what it has yet to write there.
class CampaignFolder {
 public:
  // Takes the folder for itself, and puts back files that a killed run did not get to write.
  explicit CampaignFolder(const RunSettings& settings);

  // Where its findings go. A command that answers one question keeps them apart from a campaign's.
  std::filesystem::path path() const {
    return within_.empty() ? settings_.out : settings_.out / within_;
  }
  const std::filesystem::path& within() const { return within_; }
  const KnownFindings& known() const { return known_; }
  // Nothing, unless the run is one that continues.
  const Contents& inherited() const { return inherited_; }
  int64_t round() const { return run_.round; }

  void add_finding(Record found, Files files, const std::string& torch);
  // Gives a finding what a witness has added. A file that the user has edited stays.
  void complete(Record found, const Files& files);
  // Keeps the program of a further trigger beside the finding's own, for a few triggers.
  void keep_trigger(const std::string& id, const std::string& trigger, std::string program);
  // Changes a finding that this run tells of. Does nothing for any other id.
  void amend(const std::string& id, const std::function<void(Record&)>& change);
  std::optional<Record> record_of(const std::string& id);
  // A finding of an earlier release becomes the bug `id`, or one more trigger of it.
  void rename(const std::string& old_id, const std::string& id, const Location& location);

  // A new job is on the disk when this returns.
  void store_job(const std::string& id, StoredJob job);
  void drop_job(const std::string& id);
  // Whether a job has come or gone since the summary was written.
  bool has_news() const { return has_news_; }

  // `eager` has the layouts of the program's values. Without them, only its inputs count.
  void reach(const Program& program, const std::vector<FactsByRole>& eager);
  // A program that reaches something new joins the corpus.
  void cover(const Program& program, const Features& features);

  // The store comes first, so no file tells of a finding that it lacks. Completes the summary.
  void save(Summary& summary, const Bugs& bugs, bool is_finished);
  void write_reports();

 private:
  // Returns the --known file's entries, with what has been learnt of them.
  KnownFindings take_over(const Bugs& bugs, Summary& summary);

  std::mutex mutex_;
  const RunSettings& settings_;
  Store outer_store_;
  std::filesystem::path within_;
  std::optional<Store> inner_store_;
  Store& store_;
  KnownFindings known_;
  Contents inherited_;
  StoredRun run_;
  std::map<std::string, Record> records_;
  std::map<std::string, Files> files_;
  std::map<std::string, Files> found_;  // Since the last save. They replace what is on the disk.
  std::set<std::string> changed_;
  StoredJobs waiting_;
  std::atomic<bool> has_news_ = false;
  Tallies stored_tallies_;
  std::map<std::pair<std::string, std::string>, uint64_t> own_tallies_;
  Coverage coverage_;
  double sampled_at_ = 0;  // CPU seconds.
  Contents unsaved_;
};

}  // namespace stridefuzz
