#include "fuzz/ledger.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fuzz/files.h"
#include "fuzz/finding_files.h"
#include "fuzz/resources.h"
#include "program/text.h"

namespace stridefuzz {

Ledger::Ledger(const RunSettings& settings) : settings_(settings), summary_{.seed = settings.seed} {
  for (const auto& [id, known] : settings.known) {
    entries_[id].reported = true;
    for (const Pattern& pattern : known.patterns) recogniser_.learn(pattern, id);
  }
}

void Ledger::update(const std::function<void(Summary&)>& change) {
  const std::lock_guard lock(mutex_);
  change(summary_);
}

Summary Ledger::snapshot() {
  for (Reported& reported : summary_.findings) {
    reported.hits = entries_.at(reported.finding.id()).hits;
  }
  for (const auto& [id, known] : settings_.known) {
    if (const uint64_t hits = entries_.at(id).hits; hits > 0) {
      summary_.known[id] = {known.link, known.note, hits};
    }
  }
  return summary_;
}

KnownFindings Ledger::all_known() const {
  KnownFindings known = settings_.known;
  for (const Reported& reported : summary_.findings) {
    const Finding& finding = reported.finding;
    known[finding.id()].note =
        fmt::format("{}, in {}", name_of(finding.severity()), finding.target.pipeline->name);
  }
  for (auto& [id, entry] : known) entry.patterns = recogniser_.patterns_of(id);
  return known;
}

Summary Ledger::summary() {
  const std::lock_guard lock(mutex_);
  return snapshot();
}

void Ledger::save() {
  const std::lock_guard lock(mutex_);
  summary_.cpu_seconds = cpu_seconds();
  write_file(folder() / "summary.json", to_json(snapshot()));
  write_file(folder() / kKnownFileName, to_text(all_known()));
  if (summary_.matrix.empty()) return;
  std::string table;
  for (const auto& row : rows_of(summary_.matrix, /*only_mismatches=*/false)) {
    table += fmt::format("{}\n", fmt::join(row, "\t"));
  }
  write_file(folder() / "sweep.tsv", table);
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

void Ledger::remember(const Pattern& pattern, const std::string& id) {
  const std::lock_guard lock(mutex_);
  recogniser_.learn(pattern, id);
}

std::optional<std::string> Ledger::recognise(const Specimen& specimen) {
  const std::lock_guard lock(mutex_);
  if (!guesses_causes()) return std::nullopt;
  for (const std::string& id : recogniser_.ids_for(specimen)) {
    if (Entry& entry = entries_[id]; entry.is_closed()) {
      ++entry.hits;
      return id;
    }
  }
  return std::nullopt;
}

Obstacles Ledger::obstacles_in(const Program& program, const Target& target,
                               const std::vector<Target>& screened) {
  const std::lock_guard lock(mutex_);
  return recogniser_.obstacles_in(program, target, screened);
}

void Ledger::report(Reported reported) {
  update([&](Summary& summary) {
    const std::string id = reported.finding.id();
    Entry& entry = entries_.at(id);
    entry.reported = true;
    reported.first_seen_s = entry.first_seen_s;
    summary.findings.push_back(std::move(reported));
    std::ranges::sort(summary.findings, {}, [](const Reported& x) {
      return std::pair(x.finding.severity(), x.finding.id());
    });
    summary.unconfirmed.erase(id);
  });
  save();
}

void Ledger::set_aside(const Finding& finding, std::string reason) {
  const bool is_program = finding.case_source.empty();
  const std::string path = unconfirmed_path(finding.id(), is_program ? kProgramExtension : ".py");
  update([&](Summary& summary) {
    if (is_program) write_file(folder() / path, to_text(finding.program));
    entries_[finding.id()].claimed = false;
    summary.unconfirmed[finding.id()] = {std::move(reason), path};
  });
}

}  // namespace stridefuzz
