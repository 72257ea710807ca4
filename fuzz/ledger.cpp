#include "fuzz/ledger.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fuzz/files.h"
#include "fuzz/resources.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

std::string unconfirmed_path(const std::string& id, std::string_view extension) {
  return "unconfirmed/" + id + std::string(extension);
}

}  // namespace

Ledger::Ledger(std::filesystem::path folder, uint64_t seed, bool guesses_causes)
    : folder_(std::move(folder)), guesses_causes_(guesses_causes), summary_{.seed = seed} {}

void Ledger::update(const std::function<void(Summary&)>& change) {
  const std::lock_guard lock(mutex_);
  change(summary_);
}

Summary Ledger::snapshot() {
  for (Reported& reported : summary_.findings) {
    reported.hits = entries_.at(reported.finding.id()).hits;
  }
  return summary_;
}

Summary Ledger::summary() {
  const std::lock_guard lock(mutex_);
  return snapshot();
}

void Ledger::save() {
  const std::lock_guard lock(mutex_);
  summary_.cpu_seconds = cpu_seconds();
  write_file(folder_ / "summary.json", to_json(snapshot()));
  if (summary_.matrix.empty()) return;
  std::string table;
  for (const auto& row : rows_of(summary_.matrix, /*only_mismatches=*/false)) {
    table += fmt::format("{}\n", fmt::join(row, "\t"));
  }
  write_file(folder_ / "sweep.tsv", table);
}

bool Ledger::claim(const Cause& cause) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[id_of(cause)];
  if (entry.hits++ == 0) entry.first_seen_s = cpu_seconds();
  if (entry.is_closed()) return false;
  ++entry.attempts;
  entry.claimed = true;
  return true;
}

void Ledger::release(const Cause& cause) {
  const std::lock_guard lock(mutex_);
  entries_[id_of(cause)].claimed = false;
}

bool Ledger::is_reported(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return entries_[id].reported;
}

void Ledger::remember(const Specimen& minimised, const Cause& settled) {
  const std::lock_guard lock(mutex_);
  if (guesses_causes_) {
    settled_.push_back({minimised.hit, id_of(settled), essential_to(minimised.program)});
  }
}

std::optional<std::string> Ledger::recognise(const Specimen& specimen) {
  const std::lock_guard lock(mutex_);
  const Ingredients ingredients = ingredients_of(specimen.program);
  // With shared inputs, a fault that waits for a second call is another one.
  const auto is_as_late = [&](const Settled& known) {
    return !known.essentials.contains("shared") ||
           (known.hit.binding > 0) == (specimen.hit.binding > 0);
  };
  for (const Settled& known : settled_) {
    Entry& entry = entries_[known.id];
    if (known.hit.cause == specimen.hit.cause && entry.is_closed() && is_as_late(known) &&
        std::ranges::includes(ingredients, known.essentials)) {
      ++entry.hits;
      return known.id;
    }
  }
  return std::nullopt;
}

bool Ledger::has_ingredients_of_a_finding(const Target& target, const Program& program) {
  const std::lock_guard lock(mutex_);
  const Ingredients ingredients = ingredients_of(program);
  return std::ranges::any_of(settled_, [&](const Settled& known) {
    const Target& shown_by = known.hit.target;
    const bool applies =
        (shown_by.pipeline == target.pipeline ||
         std::ranges::count(target.pipeline->earlier, shown_by.pipeline->name) > 0) &&
        shown_by.dynamic <= target.dynamic &&
        (known.hit.phase == Phase::forward || program.has_backward());
    return applies && !known.essentials.empty() &&
           std::ranges::includes(ingredients, known.essentials);
  });
}

std::filesystem::path Ledger::draft(const Finding& finding, const Repro& repro) {
  std::filesystem::path path = folder_ / unconfirmed_path(finding.id(), repro.extension);
  write_file(path, repro.text);
  return path;
}

void Ledger::report(const Finding& finding, const Repro& repro) {
  const std::string id = finding.id();
  Reported reported{finding, "findings/" + id + "/repro" + repro.extension};
  write_file(folder_ / reported.repro, repro.text);
  if (finding.case_source.empty()) {
    reported.program = "findings/" + id + "/program" + std::string(kProgramExtension);
    write_file(folder_ / reported.program, to_text(finding.program));
  }
  std::filesystem::remove(folder_ / unconfirmed_path(id, ".py"));
  std::filesystem::remove(folder_ / unconfirmed_path(id, kProgramExtension));
  update([&](Summary& summary) {
    Entry& entry = entries_.at(id);
    entry.reported = true;
    reported.first_seen_s = entry.first_seen_s;
    summary.findings.push_back(reported);
    summary.unconfirmed.erase(id);
  });
  save();
}

void Ledger::set_aside(const Finding& finding, std::string reason) {
  const bool is_program = finding.case_source.empty();
  const std::string path = unconfirmed_path(finding.id(), is_program ? kProgramExtension : ".py");
  update([&](Summary& summary) {
    if (is_program) write_file(folder_ / path, to_text(finding.program));
    entries_[finding.id()].claimed = false;
    summary.unconfirmed[finding.id()] = {std::move(reason), path};
  });
}

}  // namespace stridefuzz
