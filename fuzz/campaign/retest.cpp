
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "fuzz/campaign/replay.h"
#include "fuzz/os/errors.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

using Outcome = Retested::Outcome;

// The chance that we accept of a flaky finding passing every time.
constexpr double kLuck = 0.01;

Retested untold(std::string why) { return {Outcome::cannot_tell, std::move(why)}; }

Retested try_once(Workers& workers, const Record& record, const ReplayEntry& entry) {
  using Status = Replayed::Status;
  const Target target = *record.what.target();
  ReplaySettings settings{workers.setup()};
  settings.setup.names_pipelines = true;
  settings.setup.targets = {target};
  settings.setup.options.clear();
  const Replayed replayed = replay_entry(workers, entry, settings);
  const std::string notes =
      fmt::format("{}: {}", name_of(replayed.status), fmt::join(replayed.notes, "; "));
  if (replayed.status == Status::skipped || replayed.status == Status::invalid)
    return untold(notes);
  const bool shows_it = replayed.status == Status::still_fails;
  const bool is_its_own_repro = !entry.program || target.pipeline->is_in_engine();
  const bool may_run_repro = !entry.needs_consent || settings.setup.trusts_merged;
  if (!may_run_repro && replayed.status == Status::fails_differently) return untold(notes);
  if (is_its_own_repro || !may_run_repro || (shows_it && record.is_open())) {
    return {shows_it ? Outcome::fails : Outcome::passes};
  }
  const std::optional<bool> repro_fails = workers.python().run_repro(entry.repro, target);
  if (repro_fails == shows_it) return {shows_it ? Outcome::fails : Outcome::passes};
  return untold(
      fmt::format("its repro {}, and its program {}",
                  !repro_fails   ? "cannot tell"
                  : *repro_fails ? "fails"
                                 : "passes",
                  shows_it || replayed.status == Status::fails_differently ? notes : "passes"));
}

int passes_needed(const std::optional<FailureRate>& flaky) {
  if (!flaky) return 1;
  const double passing = 1 - static_cast<double>(flaky->failures) / flaky->tries;
  return static_cast<int>(std::ceil(std::log(kLuck) / std::log(passing)));
}

}  // namespace

Retested retest(Workers& workers, const Record& record, const Files& files) {
  if (!record.what.target())
    return untold("this stridefuzz has no pipeline " + record.what.pipeline);
  const Target target = *record.what.target();
  const std::vector<Target>& chosen = workers.setup().targets;
  const bool runs_eager =
      std::ranges::any_of(chosen, [](Target x) { return !x.pipeline->is_in_engine(); });
  if (target.is_eager() ? !runs_eager : std::ranges::count(chosen, target) == 0) {
    return untold(target.label() + " was not chosen");
  }
  const Environment environment = workers.environment(target);
  if (environment.device != record.what.device) return untold("it needs " + record.what.device);
  ReplayEntry entry;
  try {
    entry = stored_entry(record, files);
  } catch (const ParseError& error) {
    return untold(error.what());
  } catch (const UsageError& error) {
    return untold(error.what());
  }
  for (int i = passes_needed(record.what.flaky); i > 0; --i) {
    Retested result = try_once(workers, record, entry);
    if (result.outcome != Outcome::passes) return result;
  }
  if (record.what.flaky && record.is_open() && environment.torch_version == record.failed_on) {
    return untold("it is flaky, and was not reproduced in the same PyTorch");
  }
  return {Outcome::passes};
}

void sort_for_retesting(std::vector<Record>& records) {
  std::ranges::stable_sort(records, {}, [](const Record& x) {
    const std::optional<Target> target = x.what.target();
    const bool is_expensive =
        (target && target->pipeline->cost == Cost::expensive) || x.what.severity == Severity::crash;
    return std::pair(is_expensive, x.tested_in);
  });
}

}  // namespace stridefuzz
