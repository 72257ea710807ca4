#pragma once

#include <filesystem>

#include "fuzz/store/contents.h"

// What a folder's last round has brought, for people and for CI.
namespace stridefuzz {

struct ReportSettings {
  std::filesystem::path folder;
  // Each goes into the folder, unless it is given.
  std::filesystem::path html;
  std::filesystem::path junit;
  std::filesystem::path markdown;
  std::filesystem::path annotations;  // Only if it is given.
};

// A backslash makes any ASCII punctuation plain text.
std::string as_markdown_text(std::string_view text);

std::string to_html(const Contents& all, const std::string& name);
std::string to_markdown(const Contents& all);
// A workflow command of GitHub Actions for each finding that is new or has regressed.
std::string to_annotations(const Contents& all);

// Writes all three forms and the umbrella issues, and returns their paths. Throws EnvironmentError.
std::array<std::filesystem::path, 3> write_reports(const Contents& all,
                                                   const ReportSettings& settings);

}  // namespace stridefuzz
