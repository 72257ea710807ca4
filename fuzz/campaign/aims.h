#pragma once

#include "fuzz/campaign/campaign.h"
#include "fuzz/search/changes.h"
#include "fuzz/search/custom_operators.h"
#include "fuzz/search/guide.h"
#include "fuzz/search/seeds.h"

namespace stridefuzz {

// learn_custom_operators(), with what could not be called, and what killed eager, in the report.
CustomOperators meet_custom_operators(Campaign& campaign, Workers& workers,
                                      const RunSettings& settings,
                                      std::vector<CompilerPattern> examples = {});

// What a run is to aim at: seeds, custom operators, themes, patterns and what a diff touches.
class Aims {
 public:
  // Reads the files that the settings name. Throws UsageError.
  Aims(const RunSettings& settings, Campaign& campaign, Guide& guide);

  // Tells the guide of them. One job is to do this, before any takes a program.
  void take(Workers& workers);

  // What the job is to generate. Nothing if none of the operators that were named can be called.
  std::optional<Policy> policy_for(const Workers& workers) const;

 private:
  bool runs_inductor(const Workers& workers) const;
  bool varies_programs() const;
  std::vector<CompilerPattern> inductors_patterns(Workers& workers);
  std::vector<CompilerPattern> users_patterns(Workers& workers, bool reads_registered);
  std::vector<CompilerPattern> aim_at_changes(Workers& workers, const Policy& policy,
                                              std::vector<CompilerPattern> patterns);
  void aim_at_patterns(Workers& workers, const Policy& policy);

  const RunSettings& settings_;
  Campaign& campaign_;
  Guide& guide_;
  std::optional<Changes> changes_;
  Seeds seeds_;
  CustomOperators custom_;
};

}  // namespace stridefuzz
