#pragma once

#include <filesystem>

#include "fuzz/store/record.h"

// A finding's files in a campaign's folder. Paths in strings are from that folder.
namespace stridefuzz {

std::string unconfirmed_path(const std::string& id, std::string_view extension);

std::string pending_path(const std::string& job, bool is_scenario);
std::string finding_path(const std::string& id, const std::string& name = "");

// A finding has a program with this ending for each further trigger that was kept.
inline constexpr std::string_view kTriggerEnding = ".trigger.sfz";

// Makes the record name those of its files that a report links to.
void set_paths(Record& record, const Files& files);

// Replaces the drafts, and an earlier showing's files, by findings/ID/.
void write_files(const std::filesystem::path& folder, const std::string& id, const Files& files);

// Writes those that are missing. One that the user has edited stays.
void restore_files(const std::filesystem::path& folder, const std::map<std::string, Files>& all);

}  // namespace stridefuzz
