#pragma once

#include <filesystem>
#include <map>

#include "fuzz/store/record.h"

namespace stridefuzz {

// The file of known findings, which docs/known.md describes.

inline constexpr int kKnownFormatVersion = 1;
inline constexpr const char* kKnownFileName = "known.txt";

struct KnownFinding {
  std::string link;
  std::string note;
  std::vector<Pattern> patterns;
  std::vector<OperandCondition> conditions;  // With none, any hit of that id is this finding.
  std::vector<Trigger> triggers;             // An earlier release wrote none.
  bool is_only_seen = false;  // A campaign's folder lists it, so nobody has accepted its return.
};

// By id.
using KnownFindings = std::map<std::string, KnownFinding>;

KnownFinding as_known(const Record& record);

// A campaign's folder, or its summary.json, stands for the file in it, without what has been
// fixed there. Throws UsageError.
KnownFindings read_known(std::filesystem::path path);

// Without those that were only seen elsewhere, and that these records have seen fixed.
KnownFindings without_fixed(KnownFindings known, const std::map<std::string, Record>& records);

// The open findings join those that were known. If the user has written the folder's known.txt, or
// changed it, they go to known.generated.txt.
void write_known(const std::filesystem::path& folder, KnownFindings known,
                 const std::vector<Record>& findings);

std::string to_text(const KnownFindings& known);

}  // namespace stridefuzz
