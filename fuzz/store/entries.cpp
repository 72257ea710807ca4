#include "fuzz/store/entries.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/store/finding_files.h"
#include "fuzz/store/own_scripts.h"
#include "fuzz/store/store.h"
#include "oracle/repro/prerequisites.h"
#include "program/operators.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

ReplayEntry entry_for_program(const fs::path& file) {
  ReplayEntry entry{file, read_program(file)};
  entry.device = std::exchange(entry.program->device, "");
  entry.prerequisites = std::exchange(entry.program->prerequisites, {});
  entry.states_prerequisites = !entry.prerequisites.empty();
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

// Releases up to 670e9e0 stated a finding's imports only here.
Prerequisites imports_of_repro(const fs::path& repro) {
  static const std::regex kImport(
      R"((importlib\.import_module|torch\.ops\.load_library)\('(.{1,999})'\))");
  Prerequisites imports;
  std::smatch parts;
  for (const std::string& line : read_lines(repro)) {
    if (!std::regex_match(line, parts, kImport)) continue;
    const fs::path name = parts.str(2);
    imports.emplace(kImportPrerequisite, name.is_absolute() ? name.stem() : name);
  }
  return imports;
}

ReplayEntry entry_for_script(const fs::path& repro) {
  ReplayEntry entry{.path = repro, .repro = repro};
  const std::vector<std::string> lines = read_lines(repro);
  const auto heading = std::ranges::find_if(lines, [](const std::string& line) {
    return line.starts_with('#') && line.find(kReproMark) != std::string::npos;
  });
  if (heading == lines.end()) {
    throw UsageError(fmt::format("{}: replay reads {} files and repros; for a case file, use check",
                                 repro.string(), kProgramExtension));
  }
  const size_t mark = heading->rfind(kReproIdMark);
  // The repros of release f0a9018 do not state it, but were written to findings/ID.
  entry.id = mark == std::string::npos ? fs::absolute(repro).parent_path().filename().string()
                                       : heading->substr(mark + kReproIdMark.size());
  const std::string next = heading + 1 == lines.end() ? "" : heading[1];
  try {
    if (next.starts_with(fmt::format("# {} ", kRequires)) && next.ends_with('"'))
      entry.prerequisites = parse_prerequisites(next.substr(1));
  } catch (const std::domain_error& error) {
    throw ParseError(repro, heading - lines.begin() + 2, error.what());
  }
  entry.states_prerequisites = !entry.prerequisites.empty();
  return entry;
}

// Only the repro defines a case's custom operators, or holds a case as it is written.
ReplayEntry entry_for_repro(const fs::path& repro) {
  const fs::path beside =
      repro.parent_path() / ((repro.stem() == "repro" ? "program" : repro.stem().string()) +
                             std::string(kProgramExtension));
  if (!fs::exists(beside)) return entry_for_script(repro);
  ReplayEntry entry = entry_for_program(beside);
  entry.repro = repro;
  if (entry.prerequisites.empty()) entry.prerequisites = imports_of_repro(repro);
  const auto is_case = [](const auto& x) { return x.first == kCasePrerequisite; };
  const bool needs_script =
      has_custom_call(*entry.program) || std::ranges::any_of(entry.prerequisites, is_case);
  return needs_script ? entry_for_script(repro) : entry;
}

std::vector<ReplayEntry> triggers_beside(const fs::path& repro) {
  std::vector<ReplayEntry> triggers;
  if (repro.stem() != "repro") return triggers;
  for (const fs::path& file :
       std::set<fs::path>(fs::directory_iterator(fs::absolute(repro).parent_path()), {})) {
    if (file.string().ends_with(kTriggerEnding)) triggers.push_back(entry_for_program(file));
  }
  return triggers;
}

ReplayEntry entry_for(const fs::path& file) {
  const bool is_script = file.extension() == ".py";
  ReplayEntry entry = is_script ? entry_for_repro(file) : entry_for_program(file);
  entry.triggers = triggers_beside(file);
  if (!is_script) return entry;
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

// To name a lone script is to ask for it to be run. One that lies in CAMPAIGN/findings/ID came with
// its campaign.
void mark_foreign(std::vector<ReplayEntry>& entries) {
  std::map<fs::path, Contents> campaigns;
  for (ReplayEntry& entry : entries) {
    if (entry.program) continue;
    const fs::path home = fs::canonical(entry.repro).parent_path();
    const fs::path campaign = home.parent_path().parent_path();
    const bool has_campaign = fs::exists(campaign / kStoreFileName);
    entry.needs_consent = (has_campaign || !entry.is_named) && !is_own_script(entry.repro);
    if (!has_campaign) continue;
    if (!campaigns.contains(campaign))
      campaigns[campaign] = Store(campaign, Store::Access::read).load();
    const auto& records = campaigns[campaign].records;
    const auto record = records.find(home.filename());
    entry.needs_consent |= record != records.end() && record->second.what.merged == true;
  }
}

std::vector<ReplayEntry> entries_at(const fs::path& path) {
  if (!fs::exists(path)) throw UsageError(fmt::format("{}: no such file or folder", path.string()));
  std::vector<ReplayEntry> entries;
  if (!fs::is_directory(path)) {
    entries.push_back(entry_for(path));
    entries.back().is_named = true;
    mark_foreign(entries);
  } else if (fs::exists(path / kStoreFileName) && !fs::exists(path / "findings")) {
    const Contents all = Store(path, Store::Access::read).load();
    for (const auto& [id, record] : all.records) {
      ReplayEntry& entry = entries.emplace_back(stored_entry(record, all.files.at(id)));
      entry.path = path / entry.path;
    }
  } else {
    std::ranges::transform(files_in(path), std::back_inserter(entries), entry_for);
    mark_foreign(entries);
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
  entry.needs_consent = record.what.merged == true || !is_own_script(entry.repro);
  // Releases up to 670e9e0 stated the mode only in the record.
  if (const std::optional<Target> target = record.what.target(); target && entry.program)
    entry.prerequisites.insert(shapes_of(*target));
  if (record.what.flaky) entry.prerequisites.emplace(kFlakyPrerequisite, record.failed_on);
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
