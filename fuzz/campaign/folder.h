#pragma once

#include "fuzz/campaign/settings.h"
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
  // The findings that this run tells of. A change is saved only after changed().
  std::map<std::string, Record>& records() { return records_; }
  void changed(const std::string& id) { changed_.insert(id); }

  void add_finding(Record found, Files files, const std::string& torch);
  void count(const std::string& subject, std::string_view measure);
  // A program that reaches something new joins the corpus.
  void cover(const Program& program, const Features& features);

  // The store comes first, so no file tells of a finding that it lacks. Completes the summary.
  void save(Summary& summary, const KnownFindings& known, bool is_finished);
  void write_reports() const;

 private:
  uint64_t hits_of(const std::string& id) const;

  const RunSettings& settings_;
  Store outer_store_;
  std::filesystem::path within_;
  std::optional<Store> inner_store_;
  Store& store_;
  KnownFindings known_;
  Contents inherited_;
  StoredRun run_;
  std::map<std::string, Record> records_;
  std::set<std::string> changed_;
  Tallies stored_tallies_;
  std::map<std::pair<std::string, std::string>, uint64_t> own_tallies_;
  std::map<std::string, uint64_t> inherited_hits_;
  Coverage coverage_;
  double sampled_at_ = 0;  // CPU seconds.
  Contents unsaved_;
};

}  // namespace stridefuzz
