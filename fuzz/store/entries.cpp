#include "fuzz/store/entries.h"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/store/store.h"
#include "program/operators.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

// Only the repro defines a case's custom operators, or holds a case as it is written.
ReplayEntry entry_for_repro(const fs::path& repro) {
  const fs::path beside =
      repro.parent_path() / ((repro.stem() == "repro" ? "program" : repro.stem().string()) +
                             std::string(kProgramExtension));
  if (fs::exists(beside)) {
    Program program = read_program(beside);
    if (std::ranges::none_of(program.calls, is_custom)) return {beside, std::move(program)};
  }
  for (const std::string& line : read_lines(repro)) {
    if (!line.starts_with('#') || line.find(kReproMark) == std::string::npos) continue;
    const size_t mark = line.rfind(kReproIdMark);
    // The repros of release f0a9018 do not state it, but were written to findings/ID.
    if (mark == std::string::npos) return {repro, {}, fs::absolute(repro).parent_path().filename()};
    return {repro, {}, line.substr(mark + kReproIdMark.size())};
  }
  throw UsageError(fmt::format("{}: replay reads {} files and repros; for a case file, use check",
                               repro.string(), kProgramExtension));
}

ReplayEntry entry_for(const fs::path& file) {
  return file.extension() == ".py" ? entry_for_repro(file) : ReplayEntry{file, read_program(file)};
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

}  // namespace

std::vector<ReplayEntry> read_entries(const std::vector<fs::path>& paths) {
  std::vector<ReplayEntry> entries;
  for (const fs::path& path : paths) {
    if (!fs::exists(path)) {
      throw UsageError(fmt::format("{}: no such file or folder", path.string()));
    }
    for (const fs::path& file : fs::is_directory(path) ? files_in(path) : std::vector{path}) {
      entries.push_back(entry_for(file));
      if (!entries.back().program) continue;
      for (const Expectation& expected : entries.back().program->expected) {
        if (expected.pipeline.empty() || pipeline_named(expected.pipeline) != nullptr) continue;
        throw UsageError(
            fmt::format("{}: unknown pipeline '{}'", file.string(), expected.pipeline));
      }
    }
  }
  return entries;
}

}  // namespace stridefuzz
