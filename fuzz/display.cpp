#include "fuzz/display.h"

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

std::string counts_of(const Summary& summary) {
  return fmt::format("{}, {} valid, {}, {}", counted(summary.programs, "program"), summary.valid,
                     counted(summary.nodes, "call"), counted(summary.findings.size(), "finding"));
}

std::string clipped(const std::string& text) {
  constexpr size_t kWidth = 40;
  return text.size() <= kWidth ? text : text.substr(0, kWidth - 3) + "...";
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
    const std::string_view otherwise =
        result.status == Verdict::Status::compared ? "ok" : name_of(result.status);
    rows.push_back({result.file, result.pipeline,
                    result.findings.empty() ? std::string(otherwise)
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
    std::cerr << kClearLine << line;
  } else if (elapsed - last_logged_ >= kLogInterval) {
    last_logged_ = elapsed;
    std::cerr << line << '\n';
  }
}

void Progress::say(const std::string& line) {
  const std::lock_guard lock(mutex_);
  std::cerr << (on_terminal_ ? kClearLine : "") << line << '\n';
}

void print_findings(const Summary& summary, const std::filesystem::path& folder) {
  print_cases(summary.cases);
  print_table(rows_of(summary.matrix, /*only_mismatches=*/true));
  std::vector<std::vector<std::string>> rows{
      {"finding", "severity", "pipeline", "phase", "calls", "hits", "eager", "pipeline gives"}};
  for (const Reported& reported : summary.findings) {
    const Finding& finding = reported.finding;
    const std::string rate =
        finding.flaky
            ? fmt::format(" (flaky: {} of {})", finding.flaky->failures, finding.flaky->tries)
            : "";
    rows.push_back({finding.id() + rate, std::string(name_of(finding.severity())),
                    finding.target.label(), std::string(name_of(finding.phase)),
                    std::to_string(finding.program.calls.size()), std::to_string(reported.hits),
                    clipped(finding.evidence.eager), clipped(finding.evidence.traced)});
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
  std::cout << "Summary: " << (folder / "summary.json").string() << std::endl;
}

}  // namespace stridefuzz
