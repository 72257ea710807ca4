#include "fuzz/campaign/retests.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/scope_exit.hpp>

#include "fuzz/os/errors.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

struct Retested {
  enum class Outcome : uint8_t { fails, passes, cannot_tell };

  Outcome outcome = Outcome::cannot_tell;
  std::string remark;
  std::optional<Hit> hit;  // By which its program shows it.
};

Retested untold(std::string why) { return {Retested::Outcome::cannot_tell, std::move(why)}; }

Retested try_entry(Workers& workers, const Record& record, const ReplayEntry& entry) {
  using Status = Replayed::Status;
  const Target target = *record.what.target();
  ReplaySettings settings{workers.setup()};
  settings.setup.names_pipelines = true;
  settings.setup.targets = {target};
  settings.setup.options.clear();
  settings.doubts_passes = record.is_open() || record.what.flaky.has_value();
  const Replayed replayed = replay_entry(workers, entry, settings);
  workers.end_twin();
  const std::string notes =
      fmt::format("{}: {}", name_of(replayed.status), fmt::join(replayed.notes, "; "));
  if (replayed.status == Status::skipped || replayed.status == Status::invalid)
    return untold(notes);
  const bool shows_it = replayed.status == Status::still_fails;
  const bool is_its_own_repro = !entry.program || target.pipeline->is_in_engine();
  const bool may_run_repro = !entry.needs_consent || settings.setup.trusts_merged;
  if (!may_run_repro && replayed.status == Status::fails_differently) return untold(notes);
  if (is_its_own_repro || !may_run_repro || (shows_it && record.is_open())) {
    return {shows_it ? Retested::Outcome::fails : Retested::Outcome::passes, "", replayed.hit};
  }
  const std::optional<bool> repro_fails = workers.python().run_repro(entry.repro, target);
  if (repro_fails == shows_it)
    return {shows_it ? Retested::Outcome::fails : Retested::Outcome::passes};
  return untold(
      fmt::format("its repro {}, and its program {}",
                  !repro_fails   ? "cannot tell"
                  : *repro_fails ? "fails"
                                 : "passes",
                  shows_it || replayed.status == Status::fails_differently ? notes : "passes"));
}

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
  return try_entry(workers, record, entry);
}

}  // namespace

Retests::Retests(Ledger& ledger) : ledger_(ledger) {
  for (const auto& entry : ledger.folder.inherited().records) waiting_.push_back(entry.second);
  // The cheapest first, and among the expensive ones those that have waited longest.
  std::ranges::stable_sort(waiting_, {}, [](const Record& x) {
    const std::optional<Target> target = x.what.target();
    const bool is_expensive = (target && target->pipeline->effort.cost == Cost::expensive) ||
                              x.what.severity == Severity::crash;
    return std::pair(is_expensive, x.tested_in);
  });
}

bool Retests::retest_next(Workers& workers) {
  std::unique_lock lock(mutex_);
  if (waiting_.empty()) return false;
  const Record stored = std::move(waiting_.front());
  waiting_.pop_front();
  lock.unlock();

  const Clock::time_point start = Clock::now();
  BOOST_SCOPE_EXIT_ALL(&) { ledger_.budget.charge(Urgency::retest, seconds_since(start)); };
  const Retested result = retest(workers, stored, ledger_.folder.inherited().files.at(stored.id));
  const std::string torch = ledger_.counts.summary().environment.torch_version;
  const int64_t round = ledger_.folder.round();
  bool has_regressed = false;
  ledger_.folder.amend(stored.id, [&](Record& record) {
    const bool was_open = record.is_open();
    record.remark = result.remark;
    if (result.outcome == Retested::Outcome::fails) {
      record.fails(round, torch);
      ledger_.bugs.inherit(record);
    } else if (result.outcome == Retested::Outcome::passes && was_open &&
               ledger_.bugs[record.id].hits > 0) {
      record.remark = "its own program passes, but another has shown it";
    } else if (result.outcome == Retested::Outcome::passes) {
      record.passes(round, torch);
      ledger_.bugs.set_fixed(record.id);
    }
    has_regressed = !was_open && record.is_open();
  });
  std::string id = stored.id;
  if (result.hit && !stored.is_located()) {
    const Location location = locate(workers, *result.hit);
    // No save may come between the two, and saving holds this lock.
    ledger_.counts.update([&](Summary& /*summary*/) {
      id = ledger_.bugs.join(stored, *result.hit, location);
      ledger_.folder.rename(stored.id, id, location);
    });
  }
  if (has_regressed || id != stored.id) ledger_.save();
  if (id != stored.id) ledger_.progress.say(fmt::format("{} is now {}", stored.id, id));
  if (has_regressed) ledger_.progress.say("regressed " + id);
  return true;
}

}  // namespace stridefuzz
