#pragma once

#include "fuzz/campaign/settings.h"
#include "fuzz/store/contents.h"

// What a folder's last round has brought, for people and for CI.
namespace stridefuzz {

std::string to_html(const Contents& all, const std::string& name);
std::string to_markdown(const Contents& all);

// Writes all three forms. Throws EnvironmentError.
void write_reports(const Contents& all, const ReportSettings& settings);

}  // namespace stridefuzz
