#include "fuzz/report/report.h"

#include <fmt/format.h>

#include <iostream>

#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/report/junit.h"
#include "fuzz/store/store.h"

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
       fmt::format("{} programs, {} valid", counts.programs, counts.valid)}};
  for (const Record& record : all.listed(round)) {
    const Description& what = record.what;
    tests.push_back({record.id, std::string(name_of(record.standing_in(round))),
                     record.is_news_in(round) ? Outcome::failure
                     : record.is_open()       ? Outcome::skipped
                                              : Outcome::passed,
                     fmt::format("{}\neager: {}\n{}: {}\nrepro: {}", what.title, what.expected,
                                 what.pipeline, what.actual, what.repro)});
  }
  return to_junit("stridefuzz", tests);
}

std::array<fs::path, 3> paths_of(const ReportSettings& settings) {
  const auto either = [&](const fs::path& given, const char* usual) {
    return given.empty() ? settings.folder / usual : given;
  };
  return {either(settings.html, "report.html"), either(settings.junit, "junit.xml"),
          either(settings.markdown, "report.md")};
}

}  // namespace

void write_reports(const Contents& all, const ReportSettings& settings) {
  const auto [html, junit, markdown] = paths_of(settings);
  write_file(html, to_html(all, fs::canonical(settings.folder).filename()));
  write_file(junit, junit_of(all));
  write_file(markdown, to_markdown(all));
}

int report(const ReportSettings& settings) {
  write_reports(Store(settings.folder, Store::Access::read).load(), settings);
  for (const fs::path& path : paths_of(settings)) std::cout << path.string() << '\n';
  return kExitNothingNew;
}

}  // namespace stridefuzz
