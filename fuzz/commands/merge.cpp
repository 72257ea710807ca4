
#include <algorithm>
#include <iostream>

#include "fuzz/campaign/conclusion.h"
#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/report/display.h"
#include "fuzz/report/report.h"
#include "fuzz/store/contents.h"
#include "fuzz/store/finding_files.h"
#include "fuzz/store/store.h"
#include "generators/coverage.h"

namespace stridefuzz {
namespace {

Summary summary_of_last_round(const Contents& all) {
  Summary summary;
  summary.round = all.last_round();
  summary.add(all.counts_in(summary.round));
  const auto first = std::ranges::find(all.runs, summary.round, &StoredRun::round);
  if (first != all.runs.end()) {
    summary.environment = first->environment;
    summary.seed = first->seed;
  }
  for (const auto& entry : all.reach()) summary.exercised_ops.insert(entry.first);
  Coverage coverage;
  coverage.add(features_from(all.features));
  summary.cells = coverage.distinct(Feature::Kind::cell);
  summary.pairs = coverage.distinct(Feature::Kind::pair);
  summary.findings = all.listed(summary.round);
  return summary;
}

}  // namespace

int merge(const MergeSettings& settings) {
  std::vector<Contents> sources;
  for (const std::filesystem::path& folder : settings.folders) {
    // A folder adds nothing to itself.
    std::error_code absent;
    if (!std::filesystem::equivalent(folder, settings.out, absent)) {
      sources.push_back(Store(folder, Store::Access::read).load());
    }
  }
  Store store(settings.out, Store::Access::write);
  const Contents own = store.load();
  const KnownFindings known = without_fixed(settings.known, own.records);
  Contents addition = merged(own, sources);
  for (auto& entry : addition.records) annotate(entry.second, known);
  store.commit(addition);
  for (const auto& [id, files] : addition.files) write_files(settings.out, id, files);

  const Contents all = store.load();
  restore_files(settings.out, all.files);
  Summary summary = summary_of_last_round(all);
  if (addition.runs.empty() && summary.new_or_regressed() == 0) {
    // Every shard may have died. The counts of the round before are not to pass for this one's.
    static_cast<Counts&>(summary) = {};
    summary.inconclusive = {"the folders hold no run that has not been merged before"};
  } else if (summary.valid == 0) {
    summary.inconclusive = {"no program was compared"};
  }
  summary.waiting = all.jobs;
  for (const std::string& id : addition.finished_jobs) {
    for (const bool is_scenario : {false, true})
      std::filesystem::remove(settings.out / pending_path(id, is_scenario));
  }
  for (const auto& [id, job] : all.jobs)
    write_file(settings.out / pending_path(id, job.scenario.has_value()), job.program);
  if (summary.pending() > 0) summary.inconclusive.push_back(why_pending(summary.pending()));
  write_summary(settings.out, summary);
  write_known(settings.out, known, summary.findings);
  write_reports(all, {.folder = settings.out});
  std::set<std::string> ids;
  for (const auto& entry : all.records) ids.insert(entry.first);
  for (const auto& entry : summary.known) ids.insert(entry.first);
  warn_of_unknown_ids(known, ids);
  print_findings(summary, settings.out, /*has_report=*/true);
  return summary.exit_code();
}

int report(const ReportSettings& settings) {
  const Contents all = Store(settings.folder, Store::Access::read).load();
  for (const auto& path : write_reports(all, settings)) std::cout << path.string() << '\n';
  return kExitNothingNew;
}

}  // namespace stridefuzz
