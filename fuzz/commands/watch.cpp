#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

#include "fuzz/cases/captures.h"
#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

// Returns whether a repro needs its data.
bool check_capture(Campaign& campaign, Workers& workers, const Capture& capture) {
  if (!capture.failure.empty()) throw UsageError(capture.failure);
  const Setup& setup = workers.setup();
  CaseSettings settings = capture.settings();
  settings.options = overridden(settings.options, setup.options);
  settings.expects_same_results = !setup.names_pipelines && setup.options.empty();
  CaseChecker checker(campaign, workers, settings);
  const Target own = capture.target(checker.bindings());
  for (const Target& target : setup.names_pipelines ? setup.targets : std::vector{own}) {
    const bool has_other_mode =
        std::ranges::count(setup.targets, Target{target.pipeline, !target.dynamic}) > 0;
    if (target.dynamic == own.dynamic || !has_other_mode) checker.check(target, /*varies=*/false);
  }
  if (capture.left_out > 0) {
    campaign.counts().count_exempted({Exemption::not_captured, "", "it has too many shapes"}, own,
                                     {}, capture.label, capture.left_out);
  }
  return checker.is_in_a_repro();
}

}  // namespace

int watch(WatchSettings settings) {
  // The folder is taken first, so that one that is of no use costs no run of the command.
  Campaign campaign(settings.run);
  std::optional<WatchedCommand> command;
  if (!settings.command.empty()) {
    settings.captured =
        make_temporary_folder(fs::absolute(campaign.ledger().folder.path() / "captures"));
    const auto [status, words] =
        run_in_foreground(settings.command, variables_for_capturing(settings.captured));
    command = {settings.command, status, words};
  }
  dup2(STDERR_FILENO, STDOUT_FILENO);  // That stream holds what the command wrote, and no more.
  const std::vector<Capture> captures = read_captures(settings.captured);
  if (!captures.empty() && !settings.names_python) settings.run.setup.python = captures[0].python;
  // Each capture brings its own, which may be known only once its file has been loaded.
  if (!settings.run.setup.names_pipelines) settings.run.setup.targets = {Target::eager()};
  campaign.counts().update([&](Summary& summary) { summary.command = command; });
  if (command && command->status != 0)
    campaign.counts().leave_open("the command failed, with " + command->ending);
  if (captures.empty())
    campaign.counts().leave_open("no compiled function and no module was called");

  std::set<fs::path> needed;
  std::string device = "cpu";  // A GPU, if any call has used one.
  const int code = campaign.run([&](Workers& workers) {
    for (const Capture& capture : captures) {
      try {
        if (check_capture(campaign, workers, capture)) needed.insert(capture.folder);
        if (!is_cuda(device)) device = workers.python().environment().device;
        campaign.counts().update([&](Summary& summary) { summary.environment.device = device; });
      } catch (const UsageError& error) {
        campaign.counts().count_exempted({Exemption::not_captured, "", error.what()},
                                         Target::eager(), {}, capture.label);
        campaign.counts().leave_open(
            fmt::format("{} cannot be run apart: {}", capture.label, error.what()));
      }
    }
  });
  for (const Capture& capture : captures) {
    if (!needed.contains(capture.folder)) capture.remove_data();
  }
  return code;
}

}  // namespace stridefuzz
