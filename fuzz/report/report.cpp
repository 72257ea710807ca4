#include "fuzz/report/report.h"

#include <fmt/format.h>

#include "fuzz/os/files.h"
#include "fuzz/os/relative_paths.h"
#include "fuzz/report/junit.h"
#include "fuzz/report/law_groups.h"
#include "fuzz/report/summary.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

std::string junit_of(const Contents& all) {
  using Outcome = TestCase::Outcome;
  const int64_t round = all.last_round();
  // Some CI systems take a file without a test for a failure.
  const Counts counts = all.counts_in(round);
  std::vector<TestCase> tests{
      {"campaign", "ran", counts.valid > 0 ? Outcome::passed : Outcome::skipped,
       fmt::format("{} programs, {} valid", counts.programs, counts.valid), counts.cpu_seconds}};
  if (all.pending() > 0)
    tests.push_back({"triage", "pending", Outcome::skipped, why_pending(all.pending())});
  for (const Record& record : all.listed(round)) {
    const Record::Details& what = record.what;
    tests.push_back({record.id, name_of(record.status_in(round)),
                     record.is_new_or_regressed_in(round) ? Outcome::failure
                     : record.is_open()                   ? Outcome::skipped
                                                          : Outcome::passed,
                     fmt::format("{}\neager: {}\n{}: {}\nrepro: {}", what.title, what.expected,
                                 what.pipeline, what.actual, what.repro),
                     what.minimising.seconds});
  }
  return to_junit("stridefuzz", tests);
}

}  // namespace

std::array<fs::path, 3> write_reports(const Contents& all, const ReportSettings& settings) {
  const auto either = [&](const fs::path& given, const char* usual) {
    return given.empty() ? settings.folder / usual : given;
  };
  const fs::path html = either(settings.html, "report.html");
  const fs::path junit = either(settings.junit, "junit.xml");
  const fs::path markdown = either(settings.markdown, "report.md");
  write_file(html, to_html(all, fs::canonical(settings.folder).filename()));
  write_file(junit, junit_of(all));
  write_file(markdown, to_markdown(all));
  if (!settings.annotations.empty()) write_file(settings.annotations, to_annotations(all));
  // A folder that is only read from stays as it is.
  for (const LawGroup& group :
       settings.html.empty() ? law_groups(all.listed(all.last_round())) : std::vector<LawGroup>())
    write_file(settings.folder / group.path, with_relative_paths(umbrella_issue(group, all)));
  return {html, junit, markdown};
}

}  // namespace stridefuzz
