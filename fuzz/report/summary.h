#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "fuzz/store/contents.h"
#include "fuzz/store/known.h"
#include "oracle/compare/mismatch.h"

namespace stridefuzz {

inline constexpr int kSummaryFormatVersion = 1;

// A mismatch that no confirmed repro came of. It is kept, but is not a finding.
struct Unconfirmed {
  std::string reason;
  std::string program;
};
STRIDEFUZZ_JSON(Unconfirmed, reason, program)

// What one pipeline made of one case file.
struct CaseResult {
  std::string file;
  std::string pipeline;
  Verdict::Status status = Verdict::Status::compared;
  std::set<std::string> findings;
  std::set<Exemption> not_compared;  // Those that left values unjudged.
  bool has_unconfirmed = false;
};
STRIDEFUZZ_JSON(CaseResult, file, pipeline, status, findings, not_compared, has_unconfirmed)

// The one that `watch` has run.
struct WatchedCommand {
  std::vector<std::string> words;
  int status = 0;      // As a shell gives it.
  std::string ending;  // "exit code 0", or a signal's name.
};
STRIDEFUZZ_JSON(WatchedCommand, words, status, ending)

// What `sweep` finds for one operator and layout class.
struct Cell {
  bool compared = false;
  bool refused = false;
  std::set<Kind> kinds;

  // The kinds of mismatch, or "ok", or "refused", or "-" if no valid call was made.
  std::string text() const {
    std::string found;
    for (const Kind kind : kinds) found += (found.empty() ? "" : ",") + name_of(kind);
    return !found.empty() ? found : compared ? "ok" : refused ? "refused" : "-";
  }
};

// For each operator, pipeline and phase, a cell for each layout class.
using Matrix = std::map<std::tuple<std::string, std::string, Phase>,
                        std::array<Cell, kLayoutClassNames.size()>>;

// With a heading.
std::vector<std::vector<std::string>> rows_of(const Matrix& matrix, bool only_mismatches);

// docs/reference/summary.md describes each field.
struct Summary : Counts {
  Environment environment;
  uint64_t seed = 0;
  int64_t round = 0;
  std::set<std::string> exercised_ops;
  // By check and operator, for those that its author asked for: whether any call was compared.
  std::map<std::pair<std::string, std::string>, bool> authors_checks;
  std::vector<std::string> lost_abilities;
  std::vector<std::string> idle_pipelines;
  uint64_t cells = 0;
  uint64_t pairs = 0;
  // With --changed, by file.
  std::optional<std::map<std::string, std::set<int64_t>>> changed_lines_not_run;
  std::vector<std::string> changed_files_not_watched;
  std::vector<CaseResult> cases;
  std::optional<WatchedCommand> command;
  Matrix matrix;
  std::vector<Record> findings;  // In the order for reading, fixed ones included.
  std::map<std::string, Unconfirmed> unconfirmed;
  StoredJobs waiting;
  std::vector<std::string> inconclusive;  // Why no finding would not mean that all is well.

  // The findings that are new or have regressed.
  size_t new_or_regressed() const;
  uint64_t pending() const { return pending_in(waiting); }
  int exit_code() const;
};

// A reason for Summary::inconclusive.
std::string why_pending(uint64_t hits);

// Gives the record what the --known file says of it.
void annotate(Record& record, const KnownFindings& known);

// summary.json and, after a sweep, sweep.tsv. `within` leads from there to the findings' folder.
void write_summary(const std::filesystem::path& folder, Summary summary,
                   const std::filesystem::path& within = {});

}  // namespace stridefuzz
