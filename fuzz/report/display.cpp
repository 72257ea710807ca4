#include "fuzz/report/display.h"
#include "fuzz/report/law_groups.h"
#include "fuzz/report/report.h"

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
  if (summary.pending() > 0) text += fmt::format(", {} waiting", counted(summary.pending(), "hit"));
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

std::string text_of(const CaseResult& result) {
  if (!result.findings.empty()) return fmt::format("{}", fmt::join(result.findings, ", "));
  if (result.has_unconfirmed) return "differs, but not confirmed";
  if (result.status != Verdict::Status::compared) return "not compared: " + name_of(result.status);
  std::vector<std::string> reasons;
  for (const Exemption why : result.not_compared) reasons.push_back(name_of(why));
  return reasons.empty() ? "ok" : fmt::format("partly compared: {}", fmt::join(reasons, ", "));
}

void print_cases(const std::vector<CaseResult>& results) {
  std::vector<std::vector<std::string>> rows{{"case", "pipeline", "result"}};
  for (const CaseResult& result : results)
    rows.push_back({result.file, result.pipeline, text_of(result)});
  print_table(rows);
}

void print_checked(const CheckedFunction& x) {
  std::cout << fmt::format("\n{}\n  checked {} of {}", x.name, x.checked_steps,
                           counted(x.steps, "step"));
  if (x.kernels > 0)
    std::cout << fmt::format(", {} of {}", x.checked_kernels, counted(x.kernels, "kernel"));
  std::cout << '\n';
  if (x.eager_error && x.compiled_error) {
    std::cout << fmt::format(
        "  from float64, eager's results are {} off, and the compiled ones {}\n",
        as_percent(*x.eager_error), as_percent(*x.compiled_error));
  }
  if (x.largest && x.largest->error > 0) {
    std::cout << fmt::format(
        "  the largest difference, of {:.2g} rounding errors, arises in {}{}\n", x.largest->error,
        x.largest->name, x.largest->source ? ", at " + to_text(*x.largest->source) : "");
  }
  if (x.smallest_caught) {
    std::cout << fmt::format("  an error of {} would have been caught in nine results of ten\n",
                             as_percent(*x.smallest_caught));
  }
}

// A row for each reason. Of a case, the error is shown too, since its owner can act on it.
void print_not_compared(const Summary& summary) {
  std::map<std::string, uint64_t> counts;
  std::set<std::string> errors;
  for (const auto& [key, entry] : summary.not_compared) {
    const auto& [pipeline, reason, kind] = key;
    counts[reason] += entry.count;
    if (!summary.cases.empty() && (!kind.empty() || reason == name_of(Exemption::invalid) ||
                                   reason == name_of(Exemption::lacking))) {
      errors.insert(
          fmt::format("{}: {}", pipeline, entry.message.substr(0, entry.message.find('\n'))));
    }
  }
  std::vector<std::vector<std::string>> rows{{"not compared", "count", "why"}};
  for (const auto& [reason, count] : counts)
    rows.push_back({reason, std::to_string(count), std::string(meaning_of(reason))});
  print_table(rows);
  for (const std::string& error : errors) std::cout << "  " << error << '\n';
}

// On a line for each pipeline, the kinds that were counted under the exemption.
void print_kinds(const Summary& summary, Exemption why, std::string_view heading) {
  std::map<std::string, std::vector<std::string>> kinds;
  for (const auto& [key, entry] : summary.not_compared) {
    const auto& [pipeline, reason, kind] = key;
    if (reason == name_of(why))
      kinds[pipeline].push_back(fmt::format("{} ({})", kind, entry.count));
  }
  if (!kinds.empty()) std::cout << '\n' << heading << '\n';
  for (const auto& [pipeline, some] : kinds)
    std::cout << fmt::format("  {}: {}\n", pipeline, fmt::join(some, ", "));
}

std::vector<std::string> row_of(const Record& record) {
  const Record::Details& what = record.what;
  std::string name = record.id;
  if (record.change != FindingStatus::is_new) name += fmt::format(" ({})", name_of(record.change));
  if (what.simulated) name += " (simulated)";
  if (what.flaky)
    name += fmt::format(" (flaky: {} of {})", what.flaky->failures, what.flaky->tries);
  return {name,
          name_of(what.priority),
          name_of(what.severity),
          what.reach ? name_of(*what.reach) : "",
          what.target() ? what.target()->label() : what.pipeline,
          what.phase,
          std::to_string(what.ops),
          std::to_string(record.hits),
          clipped(what.expected),
          clipped(what.actual)};
}

// A long list leads with what has high priority, and leaves the rest to the report in `folder`.
void print_told(const Summary& summary, const std::filesystem::path& folder) {
  constexpr size_t kMostUnfolded = 20;
  constexpr size_t kLeastShown = 8;
  constexpr size_t kMostGroups = 6;
  std::vector<Record> told = summary.findings;
  std::erase_if(told, [&](const Record& x) { return !is_told(x, summary.round); });
  const bool folds = told.size() > kMostUnfolded && !folder.empty();
  std::vector<std::vector<std::string>> rows{{"finding", "priority", "severity", "reach",
                                              "pipeline", "phase", "calls", "hits", "eager",
                                              "pipeline gives"}};
  std::vector<Record> folded;
  for (const Record& record : told) {
    if (!folds || record.what.priority == Priority::high ||
        (rows.size() <= kLeastShown && !record.what.law_note)) {
      rows.push_back(row_of(record));
    } else {
      folded.push_back(record);
    }
  }
  print_table(rows);
  for (const Record& record : folds ? std::vector<Record>() : told) {
    if (record.what.law_note)
      std::cout << fmt::format("  {}: {}\n", record.id, *record.what.law_note);
  }
  if (!folds) return;
  std::vector<std::vector<std::string>> groups{{"wrong strides", "by law"}};
  size_t others = folded.size();
  size_t in_small_groups = 0;
  for (const LawGroup& group : law_groups(folded)) {
    if (groups.size() <= kMostGroups) {
      groups.push_back({std::to_string(group.records.size()), group.title});
    } else {
      in_small_groups += group.records.size();
    }
    others -= group.records.size();
  }
  if (in_small_groups > 0) groups.push_back({std::to_string(in_small_groups), "In smaller groups"});
  print_table(groups);
  if (groups.size() > 1)
    std::cout << "One bug report for each group: " << (folder / "groups").string() << '\n';
  if (others > 0)
    std::cout << fmt::format("\nThe report has {} more, which are fixed or of low priority\n",
                             others);
}

// The largest of the files that were entered.
void print_code(const CodeReport& code) {
  constexpr size_t kRows = 15;
  std::vector<std::pair<std::string, CodeReport::File>> files(code.files.begin(), code.files.end());
  std::erase_if(files, [](const auto& x) { return x.second.reached == 0; });
  std::ranges::sort(files, std::greater(), [](const auto& x) { return x.second.lines; });
  files.resize(std::min(files.size(), kRows));
  std::vector<std::vector<std::string>> rows{{"file", "lines", "reached", "branches taken"}};
  for (const auto& [path, file] : files) {
    rows.push_back({path, std::to_string(file.lines),
                    fmt::format("{}%", 100 * file.reached / file.lines),
                    std::to_string(file.branches)});
  }
  print_table(rows);
  std::cout << fmt::format(
      "{} of {} applied, {}\n", code.patterns_applied.size(),
      counted(code.patterns_applied.size() + code.patterns_not_applied.size(), "pattern"),
      counted(code.kernel_shapes.size(), "kernel shape"));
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

void print_findings(const Summary& summary, const std::filesystem::path& out, bool has_report,
                    const std::filesystem::path& within) {
  const std::filesystem::path folder = within.empty() ? out : out / within;
  print_cases(summary.cases);
  std::ranges::for_each(summary.checked, print_checked);
  if (summary.code) print_code(*summary.code);
  print_not_compared(summary);
  print_kinds(summary, Exemption::declined, "Declined, by operator:");
  print_kinds(summary, Exemption::pytorchs_own,
              "PyTorch's own causes, for which --pipeline with that name gives repros:");
  print_table(rows_of(summary.matrix, /*only_mismatches=*/true));
  print_told(summary, has_report ? folder : "");
  for (const Record& record : summary.findings) {
    if (!is_told(record, summary.round) || !(record.what.source || record.what.workaround))
      continue;
    std::cout << '\n' << record.id << '\n';
    if (record.what.source) std::cout << "  called at " << to_text(*record.what.source) << '\n';
    if (record.what.kernel) std::cout << "  in the kernel " << *record.what.kernel << '\n';
    if (record.what.step) std::cout << "  first seen in step " << *record.what.step << '\n';
    if (record.what.workaround) std::cout << "  avoided if you " << *record.what.workaround << '\n';
  }
  std::cout << fmt::format("\n{} in {:.0f} CPU seconds\n", counts_of(summary), summary.cpu_seconds);
  if (!summary.idle_pipelines.empty())
    std::cout << fmt::format("Compared nothing: {}\n", fmt::join(summary.idle_pipelines, ", "));
  if (summary.command) std::cout << "The command ended with " << summary.command->ending << '\n';
  if (summary.changed_lines_not_run) {
    for (const auto& [file, lines] : *summary.changed_lines_not_run)
      std::cout << fmt::format("Changed, and never run: torch/{}:{}\n", file,
                               fmt::join(lines, ", "));
  }
  for (const std::string& file : summary.changed_files_not_watched)
    std::cout << fmt::format("Changed, and not known to have run: torch/{}\n", file);
  for (const std::string& why : summary.inconclusive) std::cout << "Inconclusive: " << why << '\n';
  if (const auto unranked = std::ranges::count_if(
          summary.waiting, [](const auto& x) { return !x.second.finding.empty(); });
      unranked > 0) {
    std::cout << fmt::format("Harm has yet to be looked for in {}; the next run does that\n",
                             counted(unranked, "finding"));
  }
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
  if (!summary.matrix.empty()) std::cout << "Matrix: " << (out / "sweep.tsv").string() << '\n';
  if (has_report) std::cout << "Report: " << (folder / "report.html").string() << '\n';
  std::cout << "Summary: " << (out / "summary.json").string() << std::endl;
}

}  // namespace stridefuzz
