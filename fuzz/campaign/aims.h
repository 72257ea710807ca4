#pragma once

#include "fuzz/campaign/campaign.h"
#include "fuzz/sources/changes.h"
#include "fuzz/sources/custom_operators.h"
#include "fuzz/sources/seeds.h"

namespace stridefuzz {

// learn_custom_operators(), with what could not be called, and what killed eager, in the report.
CustomOperators meet_custom_operators(Campaign& campaign, Workers& workers,
                                      const RunSettings& settings,
                                      std::vector<CompilerPattern> examples = {});

// What a run is to aim at: seeds, custom operators, patterns and what a diff touches.
class Aims {
 public:
  // Reads the files that the settings name. Throws UsageError.
  Aims(const RunSettings& settings, Campaign& campaign);

  // One job is to ask for this, before any takes a program.
  Stock stock(Workers& workers);

  // What the job is to generate. Nothing if none of the operators that were named can be called.
  std::optional<Policy> policy_for(const Workers& workers) const;

 private:
  bool runs_inductor(const Workers& workers) const;
  std::vector<CompilerPattern> inductors_patterns(Workers& workers);
  std::vector<CompilerPattern> users_patterns(Workers& workers, bool reads_registered);
  void aim_at_lines(Workers& workers, Stock& stock);
  void aim_at_changes(Workers& workers, const Policy& policy, Stock& stock);
  void aim_at_patterns(Workers& workers, const Policy& policy, Stock& stock);

  const RunSettings& settings_;
  Campaign& campaign_;
  std::optional<Changes> changes_;
  Seeds seeds_;
  CustomOperators custom_;
};

}  // namespace stridefuzz
