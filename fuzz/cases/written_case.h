#pragma once

#include "fuzz/workers/workers.h"
#include "oracle/compare/local_tally.h"
#include "oracle/import/import.h"

namespace stridefuzz {

Imported with_options(Imported imported, const CompilerOptions& options);

// The open case file, run as it is written, on its own values.
class WrittenCase {
 public:
  struct Outcome {
    Verdict verdict;
    std::optional<Finding> finding;
    size_t binding = 0;  // Under which that shows.
    std::set<size_t> wrong_gradients;
    bool strays = false;  // A watched command got other results than this run did.

    bool shows_harm() const { return finding && !is_metadata(finding->cause.kind); }
  };

  WrittenCase(Workers& workers, const CaseFile& file, const Imported& imported, std::string name,
              std::vector<std::string> keywords);

  // If not, the pipeline gets only the imported form.
  bool suits(const Target& target) const;
  Outcome run(const Target& target);

  // Whether the target's graphs and kernels run here for real, each on inputs that can be read.
  bool can_be_measured(const Target& target) const;
  // Judges each of those on its own inputs.
  LocalTally measure(const Target& target, const CompilerOptions& options = {},
                     const std::optional<Edit>& edit = {});
  Finding finding_for(const LocalMismatch& mismatch, const Target& target,
                      const std::optional<Origin>& call_site) const;

  // The outcome's finding, with the first backend and the first line at which it diverges.
  Finding located(const Outcome& outcome);
  // Where random data does not show the bug, a step on the case's own operands may. Those are
  // saved in `folder`. Of the operators in `inner`, only the first result counts.
  std::vector<Finding> steps_on_own_values(const Finding& finding,
                                           const std::set<std::string>& inner,
                                           const std::filesystem::path& folder);
  // In words, the first small change with which the case agrees with eager.
  std::optional<std::string> workaround(const Finding& finding, const std::optional<Origin>& origin,
                                        bool rests_on_layout, bool is_inductors);

 private:
  std::string addition_for(const Program& outline) const;
  Program outline_for(Program outline, const Target& target) const;
  Finding finding_for(const Mismatch& evidence, Program outline, const Target& target) const;
  // The edit's words, which are empty without one. Nothing unless all was compared, and no harm
  // seen.
  std::optional<std::string> passes(const Finding& finding, const CompilerOptions& options,
                                    const std::optional<Edit>& edit);

  Workers& workers_;
  const CaseFile& file_;
  const Imported& imported_;
  const std::string name_;
  const CaseUse use_;
};

}  // namespace stridefuzz
