#include "fuzz/ledger.h"

#include <algorithm>

#include "fuzz/files.h"
#include "fuzz/resources.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// A cause that gives no repro from one program may from another, but it is not tried for ever.
constexpr int kMaxAttempts = 4;

std::set<std::string> ops_of(const Program& program) {
  std::set<std::string> ops;
  for (const Call& call : program.calls) ops.insert(call.op);
  return ops;
}

std::string unconfirmed_path(const std::string& id, std::string_view extension) {
  return "unconfirmed/" + id + std::string(extension);
}

}  // namespace

Ledger::Ledger(std::filesystem::path folder, uint64_t seed)
    : folder_(std::move(folder)), summary_{.seed = seed} {}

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
}

bool Ledger::claim_entry(const std::string& id) {
  Entry& entry = entries_[id];
  if (entry.hits++ == 0) entry.first_seen_s = cpu_seconds();
  if (entry.claimed || entry.reported || entry.attempts == kMaxAttempts) return false;
  ++entry.attempts;
  entry.claimed = true;
  return true;
}

bool Ledger::claim(const Cause& cause, const Program& program) {
  const std::lock_guard lock(mutex_);
  if (!cause.op.empty()) return claim_entry(id_of(cause));
  // The same symptom, in a program with all the operators of a known finding, is taken to be it.
  const std::set<std::string> ops = ops_of(program);
  const auto [first, last] = ids_and_ops_.equal_range(cause);
  for (auto known = first; known != last; ++known) {
    if (std::ranges::includes(ops, known->second.second)) {
      ++entries_.at(known->second.first).hits;
      return false;
    }
  }
  return true;
}

bool Ledger::claim_minimised(const Cause& cause, const Cause& first_seen_as,
                             const Program& program) {
  const std::lock_guard lock(mutex_);
  ids_and_ops_.emplace(first_seen_as, std::pair(id_of(cause), ops_of(program)));
  return claim_entry(id_of(cause));
}

std::filesystem::path Ledger::draft(const Finding& finding, const Repro& repro) {
  std::filesystem::path path = folder_ / unconfirmed_path(finding.id(), repro.extension);
  write_file(path, repro.text);
  return path;
}

void Ledger::report(const Finding& finding, const Repro& repro) {
  const std::string id = finding.id();
  Reported reported{finding, "findings/" + id + "/repro" + repro.extension,
                    "findings/" + id + "/program" + std::string(kProgramExtension)};
  write_file(folder_ / reported.repro, repro.text);
  write_file(folder_ / reported.program, to_text(finding.program));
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

void Ledger::set_aside(const Cause& cause, const Program& program, std::string reason) {
  const std::string path = unconfirmed_path(id_of(cause), kProgramExtension);
  update([&](Summary& summary) {
    write_file(folder_ / path, to_text(program));
    entries_[id_of(cause)].claimed = false;
    summary.unconfirmed[id_of(cause)] = {std::move(reason), path};
  });
}

}  // namespace stridefuzz
