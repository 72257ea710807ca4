
#include <algorithm>
#include <iostream>

#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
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
  Contents addition = merged(store.load(), sources);
  for (auto& entry : addition.records) annotate(entry.second, settings.known);
  store.commit(addition);
  for (const auto& [id, files] : addition.files) write_files(settings.out, id, files);

  const Contents all = store.load();
  restore_files(settings.out, all.files);
  const Summary summary = summary_of_last_round(all);
  write_summary(settings.out, summary, settings.known);
  write_reports(all, {.folder = settings.out});
  print_findings(summary, settings.out, /*has_report=*/true);
  return summary.new_or_regressed() > 0 ? kExitFindings : kExitNothingNew;
}

int report(const ReportSettings& settings) {
  const Contents all = Store(settings.folder, Store::Access::read).load();
  for (const auto& path : write_reports(all, settings)) std::cout << path.string() << '\n';
  return kExitNothingNew;
}

}  // namespace stridefuzz
