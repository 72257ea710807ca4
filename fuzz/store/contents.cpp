#include "fuzz/store/contents.h"

#include <algorithm>
#include <chrono>

namespace stridefuzz {

std::string_view meaning_of(const std::string& reason) {
  const auto exemption = Json(reason).get<Exemption>();
  return name_of(exemption) == reason ? info_of(exemption).meaning : "";
}

void Counts::add(const Counts& other) {
  programs += other.programs;
  valid += other.valid;
  nodes += other.nodes;
  unrepeatable += other.unrepeatable;
  programs_digest += other.programs_digest;
  cpu_seconds += other.cpu_seconds;
  known_seconds += other.known_seconds;
  for (const auto& [label, tally] : other.pipelines) {
    PipelineTally& sum = pipelines[label];
    sum = {sum.compared + tally.compared, sum.refused + tally.refused,
           sum.skipped + tally.skipped,   sum.calls + tally.calls,
           sum.outputs + tally.outputs,   sum.unjudged_outputs + tally.unjudged_outputs,
           sum.trials + tally.trials,     sum.kernels + tally.kernels};
  }
  for (const auto activity :
       {&TimeSpent::generating, &TimeSpent::checking, &TimeSpent::triage, &TimeSpent::retests})
    time_spent.*activity += other.time_spent.*activity;
  for (const auto& [name, tally] : other.sources) {
    SourceTally& sum = sources[name];
    sum = {sum.programs + tally.programs, sum.cpu_seconds + tally.cpu_seconds,
           sum.hits + tally.hits, sum.bugs + tally.bugs};
  }
  if (other.code && (!code || other.code->size() > code->size())) code = other.code;
  checked.insert(checked.end(), other.checked.begin(), other.checked.end());
  kernels.insert(kernels.end(), other.kernels.begin(), other.kernels.end());
  missing_ops.insert(other.missing_ops.begin(), other.missing_ops.end());
  for (const auto& [id, met] : other.known) {
    known[id] = {met.link, met.note, known[id].hits + met.hits};
  }
  for (const auto& [key, entry] : other.not_compared) {
    not_compared[key] = {not_compared[key].count + entry.count, entry.example, entry.message};
  }
}

int64_t Contents::next_round() const {
  return last_round() + (runs.empty() || runs.back().is_finished ? 1 : 0);
}

Counts Contents::counts_in(int64_t round) const {
  Counts sum;
  for (const StoredRun& run : runs) {
    if (run.round == round) sum.add(run.counts);
  }
  return sum;
}

uint64_t Contents::programs_from(uint64_t seed) const {
  uint64_t programs = 0;
  for (const StoredRun& run : runs) programs += run.seed == seed ? run.counts.programs : 0;
  return programs;
}

OperatorReach Contents::reach() const {
  OperatorReach reach;
  for (const auto& [key, count] : tallies) {
    const auto& [origin, subject, measure] = key;
    const auto* layout = std::ranges::find(kLayoutClassNames, measure);
    if (layout != kLayoutClassNames.end()) {
      reach[subject].at(layout - kLayoutClassNames.begin()) += count;
    }
  }
  return reach;
}

uint64_t pending_in(const StoredJobs& jobs) {
  return std::ranges::count_if(jobs, [](const auto& x) { return x.second.finding.empty(); });
}

std::vector<Record> Contents::listed(int64_t round) const {
  std::map<std::string, uint64_t> hits;
  for (const auto& [key, count] : tallies) {
    if (std::get<2>(key) == kHits) hits[std::get<1>(key)] += count;
  }
  std::vector<Record> list;
  list.reserve(records.size());
  for (const auto& [id, record] : records) list.emplace_back(record).hits = hits[id];
  sort_for_reading(list, round);
  return list;
}

double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace stridefuzz
