#pragma once

#include "fuzz/campaign/campaign.h"
#include "fuzz/cases/smaller_case.h"

namespace stridefuzz {

struct CaseSettings {
  std::filesystem::path path;
  std::string label;  // What the summary calls it.
  std::string name;   // What an id calls it.
  CompilerOptions options;
  std::vector<std::string> keywords;  // Further ones for torch.compile.
  // It is a call that a command has made. Only harm that shows in it counts.
  bool is_watched = false;
  bool expects_same_results = false;  // It is run as that command ran it.
  bool is_counted = true;  // If not, it has been checked otherwise, and only its findings matter.
  std::optional<Origin> call_site;
};

// As a part of an id, and as a part of a comment.
std::string plain_name(std::string name);

// Takes one case file through pipelines, as it is written and as imported, to findings.
class CaseChecker {
 public:
  // Throws UsageError for an error in the file.
  CaseChecker(Campaign& campaign, Workers& workers, CaseSettings settings);

  size_t bindings() const { return file_.recordings.size(); }
  // Without `varies`, models and custom operators are also tried on other layouts and sizes.
  // Returns the ids of the findings.
  std::set<std::string> check(const Target& target, std::optional<bool> varies);
  // Whether a repro or a draft of one loads the file's own data.
  bool is_in_a_repro() const { return is_in_a_repro_; }

 private:
  using Outcome = WrittenCase::Outcome;

  Outcome run_as_written(const Target& target);
  std::vector<Program> whole_programs(const Target& target, bool differs) const;
  Triaged check_imported(const Target& target, Outcome& written, bool trusts_import);
  Triaged check_whole(const Target& target, Outcome& written, bool trusts_import);
  Triaged check_parts(const Target& target, Outcome& written, bool trusts_import);
  Triaged check_locally(const Target& target, Verdict& verdict);
  Triaged check_variations(const Target& target);
  Triaged report_as_written(Outcome& written);
  Triaged triage(Verdict verdict, const Target& target);
  void drop_hits(Verdict& verdict, const Target& target, Exemption why,
                 const std::function<bool(const Hit&)>& is_dropped);
  bool explains(const std::set<std::string>& ids, const Finding& as_written);
  void rank_by_harm(const std::set<std::string>& ids, const Outcome& written);
  void look_for_workaround(const std::set<std::string>& ids, const Finding& as_written);
  void record(const Target& target, const Verdict& overall, const Triaged& triaged);
  bool has_custom_call() const;

  Campaign& campaign_;
  Workers& workers_;
  const CaseSettings settings_;
  const CaseFile file_;
  const Imported imported_;
  WrittenCase written_;
  CaseMinimiser minimiser_;
  Program listing_;                  // It has only the operators of the case's calls.
  std::set<std::string> inner_ops_;  // They differ in a result that the model's own call drops.
  std::set<std::string> harmful_;
  std::set<std::string> worked_around_;
  bool is_valid_ = false;
  bool is_in_a_repro_ = false;
};

}  // namespace stridefuzz
