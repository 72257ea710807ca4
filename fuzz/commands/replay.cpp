#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>

#include "fuzz/campaign/conclusion.h"
#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/report/junit.h"

namespace stridefuzz {
namespace {

using Status = Replayed::Status;

TestCase as_test(const ReplayEntry& entry, const Replayed& result, Clock::duration time) {
  using Outcome = TestCase::Outcome;
  const bool has_passed = result.status == Status::passes || result.status == Status::fixed;
  return {entry.path, name_of(result.status),
          result.status == Status::invalid ? Outcome::error
          : result.is_failure              ? Outcome::failure
          : has_passed                     ? Outcome::passed
                                           : Outcome::skipped,
          fmt::format("{}", fmt::join(result.notes, "\n")),
          std::chrono::duration<double>(time).count()};
}

// Starts workers on each device that an entry needs.
class Replayer {
 public:
  Replayer(const std::vector<ReplayEntry>& entries, const ReplaySettings& settings)
      : settings_(settings), setup_(setup_for(entries, settings)) {
    std::set<std::string> devices;
    for (const ReplayEntry& entry : entries) devices.insert(device_for(entry, setup_.device));
    if (devices.erase(setup_.device) > 0) {
      const auto workers = workers_[setup_.device] = std::make_shared<Workers>(setup_);
      // If none was chosen, they may be on one of the others.
      workers_[workers->environment(setup_.targets[0]).device] = workers;
    }
    for (const std::string& device : devices) {
      if (!workers_.contains(device)) start_on(device);
    }
  }

  Replayed replay(const ReplayEntry& entry) {
    const std::string device = device_for(entry, settings_.setup.device);
    if (why_absent_.contains(device))
      return {.notes = {fmt::format("it needs {}: {}", device, why_absent_.at(device))}};
    Replayed result = replay_entry(*workers_.at(device), entry, settings_);
    if (is_device(settings_.setup.device) && device != settings_.setup.device)
      result.notes.push_back(fmt::format("it ran on {}, where it was found", device));
    return result;
  }

 private:
  void start_on(const std::string& device) try {
    if (device == "cuda" && setup_.device == "cpu")
      throw NoDevice("--device cpu leaves the GPU alone");
    Setup setup = setup_;
    setup.device = device;
    workers_.emplace(device, std::make_shared<Workers>(setup));
  } catch (const NoDevice& error) {
    why_absent_[device] = error.what();
  }

  const ReplaySettings& settings_;
  const Setup setup_;
  std::map<std::string, std::shared_ptr<Workers>> workers_;
  std::map<std::string, std::string> why_absent_;
};

}  // namespace

int replay(const ReplaySettings& settings) {
  // Every file is read first, so that a malformed one is refused at once.
  const std::vector<ReplayEntry> entries = read_entries(settings.paths);
  Replayer replayer(entries, settings);
  std::vector<TestCase> tests;
  bool has_failure = false;
  std::map<Status, int> counts;
  std::set<std::string> ids;
  std::set<std::string> compared_in;
  std::vector<std::string> inconclusive;
  for (const ReplayEntry& entry : entries) {
    const Clock::time_point start = Clock::now();
    const Replayed result = replayer.replay(entry);
    tests.push_back(as_test(entry, result, Clock::now() - start));
    has_failure = has_failure || result.is_failure;
    std::cout << fmt::format("{:<19}{}\n", name_of(result.status), entry.path.string());
    for (const std::string& note : result.notes) std::cout << fmt::format("{:<21}{}\n", "", note);
    std::cout.flush();
    ++counts[result.status];
    ids.insert(result.ids.begin(), result.ids.end());
    compared_in.insert(result.compared_in.begin(), result.compared_in.end());
    if (result.status == Status::skipped &&
        (result.is_untried || (entry.is_named && result.compared_in.empty())))
      inconclusive.push_back(entry.path.string() + " was skipped");
  }
  if (inconclusive.empty() && counts.size() == 1 && counts.contains(Status::skipped))
    inconclusive.emplace_back("every program was skipped");
  // A repro brings its own pipeline.
  if (std::ranges::any_of(entries, [](const ReplayEntry& x) { return x.program.has_value(); }) &&
      !counts.contains(Status::invalid)) {
    std::ranges::copy(pipelines_left_out(settings.setup, compared_in),
                      std::back_inserter(inconclusive));
  }
  warn_of_wide_entries(settings.known, ids);
  warn_of_unknown_ids(settings.known, ids);
  for (const std::string& why : inconclusive) std::cerr << "Inconclusive: " << why << '\n';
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
         : inconclusive.empty()           ? kExitNothingNew
                                          : kExitInconclusive;
}

}  // namespace stridefuzz
