#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <regex>

#include "fuzz/campaign/replay.h"
#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"

namespace stridefuzz {
namespace {

struct Release {
  std::string python;
  std::string version;
  Replayed::Status status = Replayed::Status::skipped;

  bool is_bad() const {
    return status == Replayed::Status::still_fails || status == Replayed::Status::regressed;
  }
  bool is_good() const {
    return status == Replayed::Status::fixed || status == Replayed::Status::passes;
  }
};

// As Python orders versions: a build from source, nightlies, candidates, and then the release.
std::array<int64_t, 5> rank_of(const std::string& version) {
  static const std::regex kVersion(
      R"(^(\d{1,9})\.(\d{1,9})\.(\d{1,9})(?:\.?(a|dev|rc)(\d{1,9}))?)");
  static const std::map<std::string, int64_t> kMaturity{{"a", 0}, {"dev", 1}, {"rc", 2}, {"", 3}};
  std::smatch parts;
  if (!std::regex_search(version, parts, kVersion)) return {};
  const auto number = [&](size_t index) {
    return parts[index].matched ? std::stoll(parts[index]) : 0;
  };
  return {number(1), number(2), number(3), kMaturity.at(parts[4]), number(5)};
}

Release try_release(const ReplayEntry& entry, ReplaySettings settings, const std::string& python) {
  settings.setup.python = python;
  Setup setup = setup_for({entry}, settings);
  setup.device = device_for(entry, setup.device);
  std::erase(setup.targets, Target::in_engine());  // It runs in the build's own LibTorch.
  if (setup.targets.empty()) {
    throw UsageError("a finding of the native pipeline does not depend on the interpreter");
  }
  std::erase(settings.setup.targets, Target::in_engine());
  setup.targets.push_back(
      Target::eager());  // A release without the pipeline is skipped, and is no error.
  Workers workers(setup);
  const Replayed result = replay_entry(workers, entry, settings);
  Release release{python, workers.python().environment().torch_version, result.status};
  std::cerr << fmt::format("Tried PyTorch {}\n", release.version);
  return release;
}

std::string change_at(const Release& release, const Release* before) {
  if (before == nullptr) return release.version + " or earlier";
  const bool has_gap = before + 1 != &release;
  return fmt::format("{}, after {}{}", release.version, before->version,
                     has_gap ? "; those between could not tell" : "");
}

// For a finding's folder, whose bug report asks for it.
void note_in_issue(const ReplayEntry& entry, const std::string& release) {
  const std::filesystem::path issue = entry.repro.parent_path() / "issue.md";
  if (entry.repro.empty() || !std::filesystem::is_regular_file(issue)) return;
  std::string text = whole_file(issue);
  const size_t begin = text.rfind(std::string(kIssueFirstRelease) + "not known.");
  if (begin == std::string::npos) return;
  write_file(issue, text.replace(begin, text.find('.', begin) - begin,
                                 std::string(kIssueFirstRelease) + release));
}

}  // namespace

int bisect(const BisectSettings& settings) {
  const std::vector<ReplayEntry> entries = read_entries(settings.replay.paths);
  if (entries.size() != 1) {
    throw UsageError(fmt::format("bisect takes one finding, and {} holds {}",
                                 settings.replay.paths[0].string(), entries.size()));
  }
  // A bug may come and go more than once, so each is tried.
  std::vector<Release> releases;
  releases.reserve(settings.pythons.size());
  for (const std::string& python : settings.pythons) {
    releases.push_back(try_release(entries[0], settings.replay, python));
  }
  std::ranges::stable_sort(releases, {},
                           [](const Release& release) { return rank_of(release.version); });
  for (const Release& release : releases) {
    const std::string verdict = release.is_bad()    ? "bad"
                                : release.is_good() ? "good"
                                                    : name_of(release.status);
    std::cout << fmt::format("{:<19}{:<28}{}\n", verdict, release.version, release.python);
  }
  const Release* last = nullptr;  // That could tell.
  bool has_been_bad = false;
  for (const Release& release : releases) {
    if (!release.is_bad() && !release.is_good()) continue;
    if (release.is_bad() != (last != nullptr && last->is_bad())) {
      const char* change = release.is_good() ? "first fixed"
                           : has_been_bad    ? "bad again"
                                             : "first bad";
      std::cout << fmt::format("{}: {}\n", change, change_at(release, last));
      if (!release.is_good() && !has_been_bad) note_in_issue(entries[0], change_at(release, last));
    }
    has_been_bad = has_been_bad || release.is_bad();
    last = &release;
  }
  if (last == nullptr) throw EnvironmentError("none of the interpreters could tell");
  if (!has_been_bad) std::cout << "bad in none of these\n";
  if (last->is_bad()) std::cout << "not fixed in " << last->version << '\n';
  return last->is_bad() ? kExitFindings : kExitNothingNew;
}

}  // namespace stridefuzz
