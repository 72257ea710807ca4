#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>

#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/report/junit.h"

namespace stridefuzz {
namespace {

using Status = Replayed::Status;

TestCase as_test(const ReplayEntry& entry, const Replayed& result) {
  using Outcome = TestCase::Outcome;
  const bool has_passed = result.status == Status::passes || result.status == Status::fixed;
  return {entry.path, name_of(result.status),
          result.status == Status::invalid ? Outcome::error
          : result.is_failure              ? Outcome::failure
          : has_passed                     ? Outcome::passed
                                           : Outcome::skipped,
          fmt::format("{}", fmt::join(result.notes, "\n"))};
}

}  // namespace

int replay(const ReplaySettings& settings) {
  // Every file is read first, so that a malformed one is refused at once.
  const std::vector<ReplayEntry> entries = read_entries(settings.paths);
  std::optional<Workers> workers;
  if (!entries.empty()) workers.emplace(setup_for(entries, settings));
  std::vector<TestCase> tests;
  bool has_failure = false;
  std::map<Status, int> counts;
  for (const ReplayEntry& entry : entries) {
    const Replayed result = replay_entry(*workers, entry, settings);
    tests.push_back(as_test(entry, result));
    has_failure = has_failure || result.is_failure;
    std::cout << fmt::format("{:<19}{}\n", name_of(result.status), entry.path.string());
    for (const std::string& note : result.notes) std::cout << fmt::format("{:<21}{}\n", "", note);
    std::cout.flush();
    ++counts[result.status];
  }
  if (!settings.junit.empty()) write_file(settings.junit, to_junit("stridefuzz replay", tests));
  std::vector<std::string> totals;
  totals.reserve(counts.size());
  for (const auto& [status, count] : counts) {
    totals.push_back(fmt::format("{}: {}", name_of(status), count));
  }
  if (totals.empty()) totals.emplace_back("There are no findings to replay");
  std::cout << fmt::format("{}\n", fmt::join(totals, ", "));
  return counts.contains(Status::invalid) ? kExitBadUsage
         : has_failure                    ? kExitFindings
                                          : kExitNothingNew;
}

}  // namespace stridefuzz
