#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fuzz/matrix.h"
#include "oracle/finding.h"
#include "oracle/repro.h"

namespace stridefuzz {

inline constexpr int kSummaryFormatVersion = 1;

// A confirmed finding, with paths from the campaign's folder.
struct Reported {
  Finding finding;
  std::string repro;
  std::string program;  // Empty where only a case file as written shows it.
  std::string witness;
  std::string issue;
  double first_seen_s = 0;
  uint64_t hits = 0;
};

// A finding of the --known file that was met again.
struct MetAgain {
  std::string link;
  std::string note;
  uint64_t hits = 0;
};

// A mismatch that no confirmed repro came of. It is kept, but is not a finding.
struct Unconfirmed {
  std::string reason;
  std::string program;
};

// What became of the programs that one pipeline was given.
struct PipelineTally {
  uint64_t compared = 0;
  uint64_t refused = 0;
  uint64_t skipped = 0;
};

// What one pipeline made of one case file.
struct CaseResult {
  std::string file;
  std::string pipeline;
  Verdict::Status status = Verdict::Status::compared;
  std::set<std::string> findings;
};

// docs/findings.md describes each field.
struct Summary {
  Environment environment;
  uint64_t seed = 0;
  uint64_t programs = 0;
  uint64_t valid = 0;
  uint64_t nodes = 0;
  uint64_t unrepeatable = 0;
  uint64_t programs_digest = 0;
  double cpu_seconds = 0;
  std::map<std::string, PipelineTally> pipelines;
  std::set<std::string> exercised_ops;
  std::set<std::string> missing_ops;
  uint64_t cells = 0;
  uint64_t pairs = 0;
  std::vector<CaseResult> cases;
  Matrix matrix;
  std::vector<Reported> findings;  // The gravest first.
  std::map<std::string, MetAgain> known;
  double known_seconds = 0;
  std::map<std::string, Unconfirmed> unconfirmed;
};

std::string to_json(const Summary& summary);

}  // namespace stridefuzz
