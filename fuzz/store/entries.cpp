#include "fuzz/store/entries.h"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/store/finding_files.h"
#include "fuzz/store/store.h"
#include "program/operators.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

ReplayEntry entry_for_program(const fs::path& file) {
  ReplayEntry entry{file, read_program(file)};
  entry.device = std::exchange(entry.program->device, "");
  if (entry.device.empty() && !entry.program->expected.empty()) entry.device = "cpu";
  return entry;
}

std::string device_of_repro(const fs::path& repro) {
  for (const std::string& line : read_lines(repro)) {
    if (!line.starts_with(kReproSeenMark)) continue;
    const size_t start = line.find(" on ") + 4;
    const std::string device = line.substr(start, line.find('.', start) - start);
    return is_device(device) ? device : "cpu";
  }
  return "";
}

// Only the repro defines a case's custom operators, or holds a case as it is written.
ReplayEntry entry_for_repro(const fs::path& repro) {
  const fs::path beside =
      repro.parent_path() / ((repro.stem() == "repro" ? "program" : repro.stem().string()) +
                             std::string(kProgramExtension));
  if (fs::exists(beside)) {
    ReplayEntry entry = entry_for_program(beside);
    entry.repro = repro;
    if (std::ranges::none_of(entry.program->calls, is_custom)) return entry;
  }
  for (const std::string& line : read_lines(repro)) {
    if (!line.starts_with('#') || line.find(kReproMark) == std::string::npos) continue;
    const size_t mark = line.rfind(kReproIdMark);
    // The repros of release f0a9018 do not state it, but were written to findings/ID.
    if (mark == std::string::npos)
      return {repro, {}, fs::absolute(repro).parent_path().filename(), repro};
    return {repro, {}, line.substr(mark + kReproIdMark.size()), repro};
  }
  throw UsageError(fmt::format("{}: replay reads {} files and repros; for a case file, use check",
                               repro.string(), kProgramExtension));
}

ReplayEntry entry_for(const fs::path& file) {
  if (file.extension() != ".py") return entry_for_program(file);
  ReplayEntry entry = entry_for_repro(file);
  // Release f0a9018 stated the device only here.
  if (const std::string device = device_of_repro(file); !device.empty()) entry.device = device;
  return entry;
}

std::vector<fs::path> files_in(const fs::path& folder) {
  // In a campaign's folder, only the findings are meant.
  if (fs::exists(folder / "summary.json") || fs::exists(folder / kStoreFileName)) {
    return fs::exists(folder / "findings") ? files_in(folder / "findings")
                                           : std::vector<fs::path>{};
  }
  std::vector<fs::path> files;
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    const bool is_of_a_finding =
        fs::exists(file.parent_path() / "repro.py") || fs::exists(file.parent_path() / "repro.sfz");
    const bool is_meant =
        is_of_a_finding ? file.stem() == "repro" : file.extension() == kProgramExtension;
    if (is_meant) files.push_back(file);
  }
  if (files.empty()) {
    throw UsageError(
        fmt::format("{}: no {} file in this folder", folder.string(), kProgramExtension));
  }
  std::ranges::sort(files);
  return files;
}

// A repro lies in CAMPAIGN/findings/ID.
void mark_merged(std::vector<ReplayEntry>& entries) {
  std::map<fs::path, Contents> campaigns;
  for (ReplayEntry& entry : entries) {
    if (entry.program) continue;
    const fs::path home = fs::absolute(entry.path).lexically_normal().parent_path();
    const fs::path campaign = home.parent_path().parent_path();
    if (!fs::exists(campaign / kStoreFileName)) continue;
    if (!campaigns.contains(campaign))
      campaigns[campaign] = Store(campaign, Store::Access::read).load();
    const auto& records = campaigns[campaign].records;
    const auto record = records.find(home.filename());
    entry.is_merged = record != records.end() && record->second.what.merged == true;
  }
}

std::vector<ReplayEntry> entries_at(const fs::path& path) {
  if (!fs::exists(path)) throw UsageError(fmt::format("{}: no such file or folder", path.string()));
  std::vector<ReplayEntry> entries;
  if (!fs::is_directory(path)) {
    entries.push_back(entry_for(path));
    entries.back().is_named = true;
  } else if (fs::exists(path / kStoreFileName) && !fs::exists(path / "findings")) {
    const Contents all = Store(path, Store::Access::read).load();
    for (const auto& [id, record] : all.records) {
      ReplayEntry& entry = entries.emplace_back(stored_entry(record, all.files.at(id)));
      entry.path = path / entry.path;
    }
  } else {
    std::ranges::transform(files_in(path), std::back_inserter(entries), entry_for);
    mark_merged(entries);
  }
  return entries;
}

}  // namespace

ReplayEntry stored_entry(const Record& record, const Files& files) {
  const fs::path folder = make_temporary_folder();
  const std::shared_ptr<const void> copy(nullptr, [folder](const void* /*nothing*/) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  });
  write_files(folder, record.id, files);
  Record located = record;
  set_paths(located, files);  // The stored ones could lead anywhere.
  ReplayEntry entry = entry_for(folder / located.what.repro);
  entry.path = entry.path.lexically_relative(folder);
  entry.is_merged = record.what.merged == true;
  entry.copy = copy;
  return entry;
}

std::vector<ReplayEntry> read_entries(const std::vector<fs::path>& paths) {
  std::vector<ReplayEntry> entries;
  for (const fs::path& path : paths) {
    for (ReplayEntry& entry : entries_at(path)) {
      entries.push_back(std::move(entry));
      if (!entries.back().program) continue;
      for (const Expectation& expected : entries.back().program->expected) {
        if (expected.pipeline.empty() || pipeline_named(expected.pipeline) != nullptr) continue;
        throw UsageError(fmt::format("{}: unknown pipeline '{}'", entries.back().path.string(),
                                     expected.pipeline));
      }
    }
  }
  return entries;
}

}  // namespace stridefuzz
