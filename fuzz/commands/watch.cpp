#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

#include "fuzz/commands/commands.h"
#include "fuzz/os/files.h"
#include "fuzz/os/line_server.h"
#include "fuzz/watch/capture_folder.h"
#include "fuzz/watch/conclusions.h"

namespace stridefuzz {
namespace {

// Until these seconds are spent, every call is checked.
constexpr double kFirstAllowance = 5;

WatchTerms terms_of(const WatchSettings& settings) {
  const Setup& setup = settings.run.setup;
  return {.share = settings.share,
          .allowance = settings.share > 0 ? kFirstAllowance : 0,
          .timeout = std::chrono::duration<double>(setup.limits.timeout).count(),
          .wants_saved_calls = setup.names_pipelines || !setup.options.empty()};
}

// A host is a Python process that has started us. It says when it has finished.
std::optional<WatchedCommand> run_watched(const Command& command,
                                          const std::filesystem::path& folder, LiveChecks& live) {
  const LineServer server(folder / "socket", std::bind_front(&LiveChecks::answer, &live));
  if (command.empty()) {
    std::cout << folder.string() << std::endl;
    std::cin.get();
    return std::nullopt;
  }
  const auto [status, words] = run_in_foreground(command, variables_for_watching(folder));
  return WatchedCommand{command, status, words};
}

}  // namespace

int watch(WatchSettings settings) {
  // The folder is taken first, so that one that is of no use costs no run of the command.
  Campaign campaign(settings.run);
  const CaptureFolder folder(campaign.ledger().folder.path() / "captures");
  LiveChecks live(terms_of(settings), [](const std::string& line) { std::cerr << line + "\n"; });
  const std::optional<WatchedCommand> command = run_watched(settings.command, folder.path(), live);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // That stream holds what the command wrote, and no more.

  const std::vector<Capture> captures = read_captures(folder.path());
  const std::string python = captures.empty() ? live.python() : captures[0].function.python;
  Setup& setup = settings.run.setup;
  if (!python.empty() && !settings.names_python) setup.python = python;
  // Each capture brings its own, which may be known only once its file has been loaded.
  if (!setup.names_pipelines) setup.targets = {Target::eager()};
  Scoreboard& counts = campaign.counts();
  counts.update([&](Summary& summary) { summary.command = command; });
  if (command && command->status != 0)
    counts.leave_open("the command failed, with " + command->ending);
  const auto has_graph = [](const LiveChecks::Function& x) { return x.tally.has_graph(); };
  if (captures.empty() && std::ranges::none_of(live.functions(), has_graph)) {
    counts.leave_open(live.functions().empty() ? "no compiled function and no module was called"
                                               : "torch.compile has left everything to eager");
  }
  if (const std::string why = whole_file(folder.path() / "unwatched"); !why.empty())
    counts.leave_open("a process could not reach stridefuzz, and went on unwatched: " + why);
  if (!live.failure().empty()) counts.leave_open("a check was lost: " + live.failure());

  return campaign.run([&](Workers& workers) {
    counts.update([](Summary& summary) { summary.environment.device = "cpu"; });
    WatchConclusions conclusions(campaign, workers, settings.package_target);
    const auto is_to_be_minimised = [](const Capture& x) {
      return x.purpose == Capture::Purpose::minimise;
    };
    for (const LiveChecks::Function& function : live.functions()) {
      const auto own = std::ranges::find_if(captures, [&](const Capture& x) {
        return is_to_be_minimised(x) && x.function.label() == function.about.label() &&
               x.function.backend == function.about.backend;
      });
      conclusions.conclude(function, own == captures.end() ? nullptr : &*own);
    }
    for (const Capture& capture : captures) {
      if (!is_to_be_minimised(capture)) conclusions.check(capture);
    }
  });
}

}  // namespace stridefuzz
