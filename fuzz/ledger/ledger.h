#pragma once

#include "fuzz/ledger/folder.h"
#include "fuzz/ledger/scoreboard.h"
#include "fuzz/os/errors.h"
#include "fuzz/report/display.h"
#include "fuzz/schedule/budget.h"
#include "fuzz/workers/workers.h"

namespace stridefuzz {

// What a run's jobs know together. Each part has a lock of its own.
struct Ledger {
  // Throws UsageError if the folder cannot be used. `elapsed` is in seconds of all jobs together.
  Ledger(const RunSettings& run, std::function<double()> elapsed);

  // Does nothing before the summary names an environment: such a run has not begun.
  void save(bool is_finished = false);
  // Keeps a difference that no finding comes of. `program` is null for a case, whose draft stays.
  void set_aside(const std::string& id, const Program* program, std::string reason);
  void set_scenario_aside(const std::string& id, const std::string& source, std::string reason);
  // One program on which our own code fails, here or in a worker, is no reason to lose a night.
  // The workers are replaced, since they may have sent nonsense or still wait for an answer.
  void survive(const std::logic_error& error, Workers& workers, const Program& program,
               const std::string& lost = "a program");

  const RunSettings& settings;
  CampaignFolder folder;
  Bugs bugs;
  Scoreboard counts;
  Budget budget;
  Progress progress;
};

}  // namespace stridefuzz
