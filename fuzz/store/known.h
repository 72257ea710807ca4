#pragma once

#include <filesystem>
#include <map>

#include "oracle/reduce/pattern.h"

namespace stridefuzz {

// The file of known findings, which docs/known.md describes.

inline constexpr int kKnownFormatVersion = 1;
inline constexpr const char* kKnownFileName = "known.txt";

struct KnownFinding {
  std::string link;
  std::string note;
  std::vector<Pattern> patterns;
};

// By id.
using KnownFindings = std::map<std::string, KnownFinding>;

// A campaign's folder, or its summary.json, stands for the file in it. Throws UsageError.
KnownFindings read_known(std::filesystem::path path);

std::string to_text(const KnownFindings& known);

}  // namespace stridefuzz
