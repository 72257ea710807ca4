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
};

std::string to_html(const Contents& all, const std::string& name);
std::string to_markdown(const Contents& all);

// Writes all three forms, and returns their paths. Throws EnvironmentError.
std::array<std::filesystem::path, 3> write_reports(const Contents& all,
                                                   const ReportSettings& settings);

}  // namespace stridefuzz
