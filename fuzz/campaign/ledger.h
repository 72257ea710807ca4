#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <mutex>

#include "fuzz/campaign/folder.h"
#include "fuzz/campaign/replay.h"
#include "fuzz/search/recogniser.h"
#include "fuzz/store/aliases.h"

namespace stridefuzz {

// What a campaign's jobs know together: the counts, the findings, and who is working on which
// cause. It keeps the campaign's folder up to date.
class Ledger {
 public:
  // `on_report` hears of each new finding once it is on the disk.
  Ledger(const RunSettings& settings, std::function<void(const Record&)> on_report);

  void update(const std::function<void(Summary&)>& change);
  Summary summary();
  // Does nothing before the summary names an environment: such a run has not begun.
  void save(bool is_finished = false);
  void write_reports();
  const Contents& inherited() const { return folder_.inherited(); }
  const RunSettings& settings() const { return settings_; }
  bool guesses_causes() const { return settings_.guesses_causes; }
  std::filesystem::path folder() const { return folder_.path(); }
  const std::filesystem::path& within() const { return folder_.within(); }

  // `eager` has the layouts of the program's values. Without them, only its inputs count.
  void reach(const Program& program, const std::vector<FactsByRole>& eager);
  void count_exempted(const Exempted& use, const Target& target, const Program& program,
                      const std::string& file = "", uint64_t times = 1);
  void cover(const Program& program, const Features& features);

  // Each inherited finding once.
  std::optional<Record> next_to_retest();
  // Returns whether it has regressed. Only the end of the run can tell that it is fixed.
  bool retested(const std::string& id, const Retested& result);

  // The cause's id, or an earlier one under which this folder or the --known file has it.
  std::string id_for(const Cause& cause) const;
  // Counts a hit. True if the caller is to minimise it, and then to report it, set it aside or
  // release it.
  bool claim(const Cause& cause);
  void release(const std::string& id);
  // Counts a hit that is PyTorch's own, in a campaign that is about a backend or an exporter. It is
  // not to be minimised.
  bool lists_apart(const Hit& hit);
  bool is_listed_apart(const Hit& hit);
  // Of an id that has been claimed.
  Kind kind_of(const std::string& id);
  // In this folder, or in the --known file.
  bool is_reported(const std::string& id);
  bool is_known(const std::string& id) const { return is_among(id, folder_.known()); }
  // Those that were hit, or that this folder has.
  std::set<std::string> ids_met();

  // See Recogniser. A hit that is recognised is counted.
  void remember(const Pattern& pattern, const std::string& id);
  std::optional<std::string> recognise(const Hit& hit);
  // Whether the hit has the cause's id, but not what the finding of that id needs.
  bool is_beside(const Cause& cause, const Hit& hit);
  // One bug often shows under several conditions. So a finding of this run, which nobody has read
  // yet, takes a further one as its own, unless it was seen to be gone at that rank.
  bool widens(const Cause& cause, const OperandCondition& condition);
  std::vector<OperandCondition> conditions_below(const Hit& hit);
  // With `lets_some_through`, a known cause is now and then left in, so that it can hide no other.
  Exclusions exclusions_in(const Program& program, const FactsByRole& eager, const Target& target,
                           const std::vector<Target>& screened, bool lets_some_through);

  void report(Record record, Files files);
  // For a finding of this run, of which more has been learnt. Does nothing for any other id.
  void amend(const std::string& id, const std::function<void(Record::Details&)>& change);
  std::optional<Record::Details> details_of(const std::string& id);
  // `program` is null for a case as it is written, whose draft stays. Returns the id.
  std::string set_aside(const std::string& id, const Program* program, std::string reason);

 private:
  struct Entry {
    Kind kind = Kind::stride;
    double first_seen_s = 0;
    uint64_t hits = 0;
    uint64_t suspected = 0;  // Programs that were likely to show it.
    int attempts = 0;
    bool claimed = false;
    bool reported = false;
    bool is_of_this_run = false;

    // A cause that gives no repro from one program may from another, but it is not tried for ever.
    bool is_closed() const { return claimed || reported || attempts == 4; }
  };

  Entry& count_hit(const std::string& id);
  void store_patterns(const std::string& id);
  void take_as_reported(const Record& record);

  const RunSettings& settings_;
  const std::function<void(const Record&)> on_report_;
  std::mutex mutex_;
  CampaignFolder folder_;
  Summary summary_;
  std::deque<Record> to_retest_;
  std::map<std::string, Entry> entries_;
  Recogniser recogniser_;
};

}  // namespace stridefuzz
