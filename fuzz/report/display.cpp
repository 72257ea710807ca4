#include "fuzz/report/display.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

namespace stridefuzz {
namespace {

constexpr std::chrono::seconds kLogInterval{15};
constexpr std::string_view kClearLine = "\r\x1b[K";

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

bool is_told(const Record& record, int64_t round) {
  return record.changed_in == round && record.status_in(round) != FindingStatus::known;
}

std::string counts_of(const Summary& summary) {
  std::string text =
      fmt::format("{}, {} valid, {}, {}", counted(summary.programs, "program"), summary.valid,
                  counted(summary.nodes, "call"), counted(summary.new_or_regressed(), "finding"));
  const auto fixed = std::ranges::count_if(
      summary.findings, [&](const Record& x) { return is_told(x, summary.round) && !x.is_open(); });
  const auto known = std::ranges::count_if(summary.findings, [&](const Record& x) {
    return x.status_in(summary.round) == FindingStatus::known;
  });
  if (fixed + known > 0) text += fmt::format(" ({} fixed, {} known)", fixed, known);
  return text;
}

std::string clipped(const std::string& text) {
  constexpr size_t kWidth = 40;
  return text.size() <= kWidth ? text : fmt::format("{}...", text.substr(0, kWidth - 3));
}

// Prints nothing for a heading alone.
void print_table(const std::vector<std::vector<std::string>>& rows) {
  if (rows.size() == 1) return;
  std::cout << '\n';
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size() + 2);
  }
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) std::cout << fmt::format("{:<{}}", row[i], widths[i]);
    std::cout << '\n';
  }
}

void print_cases(const std::vector<CaseResult>& results) {
  std::vector<std::vector<std::string>> rows{{"case", "pipeline", "result"}};
  for (const CaseResult& result : results) {
    const std::string otherwise =
        result.status == Verdict::Status::compared ? "ok" : name_of(result.status);
    rows.push_back({result.file, result.pipeline,
                    result.findings.empty() ? otherwise
                                            : fmt::format("{}", fmt::join(result.findings, ", "))});
  }
  print_table(rows);
}

}  // namespace

Progress::Progress() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::clear() const {
  if (on_terminal_) std::cerr << kClearLine;
}

void Progress::show(const Summary& summary, std::chrono::seconds elapsed) {
  const std::lock_guard lock(mutex_);
  const std::string line = fmt::format("[{:>3}s] {}", elapsed.count(), counts_of(summary));
  if (on_terminal_) {
    if (line != last_shown_) std::cerr << kClearLine << line;
    last_shown_ = line;
  } else if (elapsed - last_logged_ >= kLogInterval) {
    last_logged_ = elapsed;
    std::cerr << line << '\n';
  }
}

void Progress::say(const std::string& line) {
  const std::lock_guard lock(mutex_);
  std::cerr << (on_terminal_ ? kClearLine : "") << line << '\n';
}

void print_findings(const Summary& summary, const std::filesystem::path& folder, bool has_report) {
  print_cases(summary.cases);
  print_table(rows_of(summary.matrix, /*only_mismatches=*/true));
  std::vector<std::vector<std::string>> rows{
      {"finding", "severity", "pipeline", "phase", "calls", "hits", "eager", "pipeline gives"}};
  for (const Record& record : summary.findings) {
    if (!is_told(record, summary.round)) continue;
    const Record::Details& what = record.what;
    std::string name = record.id;
    if (record.change != FindingStatus::is_new)
      name += fmt::format(" ({})", name_of(record.change));
    if (what.flaky)
      name += fmt::format(" (flaky: {} of {})", what.flaky->failures, what.flaky->tries);
    rows.push_back({name, name_of(what.severity),
                    what.target() ? what.target()->label() : what.pipeline, what.phase,
                    std::to_string(what.ops), std::to_string(record.hits), clipped(what.expected),
                    clipped(what.actual)});
  }
  print_table(rows);
  std::cout << fmt::format("\n{} in {:.0f} CPU seconds\n", counts_of(summary), summary.cpu_seconds);
  if (!summary.known.empty()) {
    std::cout << counted(summary.known.size(), "known finding") << " met again\n";
  }
  if (!summary.unconfirmed.empty()) {
    std::cout << fmt::format("{} more, not confirmed: {}\n", summary.unconfirmed.size(),
                             (folder / "unconfirmed").string());
  }
  if (!summary.findings.empty()) {
    std::cout << "Repros, witnesses and bug reports: " << (folder / "findings").string() << '\n';
  }
  if (!summary.matrix.empty()) std::cout << "Matrix: " << (folder / "sweep.tsv").string() << '\n';
  if (has_report) std::cout << "Report: " << (folder / "report.html").string() << '\n';
  std::cout << "Summary: " << (folder / "summary.json").string() << std::endl;
}

}  // namespace stridefuzz
