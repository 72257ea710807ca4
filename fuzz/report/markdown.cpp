#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fuzz/report/report.h"
#include "fuzz/report/summary.h"

namespace stridefuzz {
namespace {

// A job's page takes only so much, and the HTML report has the rest.
constexpr size_t kMostRows = 100;

std::string section(std::string_view heading, const std::vector<Record>& records) {
  if (records.empty()) return "";
  std::string text = fmt::format(
      "\n### {}\n\n| Finding | Priority | Severity | What happens | Rule "
      "|\n|---|---|---|---|---|\n",
      heading);
  for (size_t i = 0; i < std::min(records.size(), kMostRows); ++i) {
    const Record::Details& what = records[i].what;
    const std::string rule =
        what.rule ? fmt::format("{}:{}", what.rule->file, what.rule->line) : what.stage;
    const std::string where = what.source ? ", at " + to_text(*what.source) : "";
    text += fmt::format("| {} | {} | {} | {} | {} |\n", as_markdown_text(records[i].id),
                        name_of(what.priority), name_of(what.severity),
                        as_markdown_text(what.title + where), as_markdown_text(rule));
  }
  if (records.size() > kMostRows) {
    text += fmt::format("\nThe HTML report has {} more.\n", records.size() - kMostRows);
  }
  return text;
}

}  // namespace

std::string as_markdown_text(std::string_view text) {
  constexpr std::string_view kMarkup = "\\`*_[]<>|~&$@#:!";
  std::string plain;
  for (const char c : text) {
    if (kMarkup.find(c) != std::string_view::npos) plain += '\\';
    plain += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return plain;
}

std::string to_markdown(const Contents& all) {
  const int64_t round = all.last_round();
  if (round == 0) return "## stridefuzz: nothing has run yet\n";
  std::map<FindingStatus, std::vector<Record>> groups;
  for (const Record& record : all.listed(round)) {
    if (record.is_open() || record.changed_in == round) {
      groups[record.status_in(round)].push_back(record);
    }
  }
  std::set<std::string> environments;
  for (const StoredRun& run : all.runs) {
    if (run.round != round) continue;
    environments.insert(as_markdown_text(
        fmt::format("PyTorch {} on {}", run.environment.torch_version, run.environment.device)));
  }
  const Counts counts = all.counts_in(round);
  return fmt::format(
      "## stridefuzz: {} new, {} regressed, {} fixed, {} known\n\n"
      "{}: {} programs, {} valid, in {:.0f} CPU seconds.{}{}{}\n{}{}{}",
      groups[FindingStatus::is_new].size(), groups[FindingStatus::regressed].size(),
      groups[FindingStatus::fixed].size(), groups[FindingStatus::known].size(),
      fmt::join(environments, ", "), counts.programs, counts.valid, counts.cpu_seconds,
      all.runs.back().is_finished ? "" : " The run has not finished.",
      counts.valid > 0 ? "" : " **Nothing was compared.**",
      all.pending() == 0 ? "" : " **" + why_pending(all.pending()) + ".**",
      section("New", groups[FindingStatus::is_new]),
      section("Regressed", groups[FindingStatus::regressed]),
      section("Fixed", groups[FindingStatus::fixed]));
}

}  // namespace stridefuzz
