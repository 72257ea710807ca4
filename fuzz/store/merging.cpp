#include "fuzz/store/contents.h"

#include <algorithm>

#include "fuzz/store/store.h"

namespace stridefuzz {
namespace {

// One source's word on a finding.
struct Copy {
  const Record* record = nullptr;
  const Contents* source = nullptr;

  bool is_current() const { return record->tested_in == source->last_round(); }

  // The least is kept. A cause is open while any source still sees it, but not on the word of one
  // that has not looked, if another has seen it go.
  auto rank() const {
    const Description& what = record->what;
    return std::tuple(!is_current(), !record->is_open(), what.flaky.has_value(), what.severity,
                      what.witness.empty(), what.calls, record->found_at);
  }
};

void add_patterns(Record& record, const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    if (std::ranges::count(record.patterns, pattern) == 0) record.patterns.push_back(pattern);
  }
}

void merge_finding(Contents& addition, const std::vector<Copy>& copies, int64_t round) {
  const Copy best = std::ranges::min(copies, {}, &Copy::rank);
  const Record& theirs = *best.record;
  const auto [place, is_new] = addition.records.try_emplace(theirs.id, theirs);
  Record& record = place->second;
  if (is_new) {
    if (theirs.is_open()) record.change = Standing::is_new;
    record.changed_in = round;
    record.tested_in = 0;
  }
  if (best.is_current() && theirs.is_open()) record.fails(round, theirs.failed_on);
  if (best.is_current() && !theirs.is_open()) record.passes(round, theirs.changed_on);
  if (is_new || (best.is_current() && theirs.is_open())) {
    record.what = theirs.what;
    addition.files[record.id] = best.source->files.at(record.id);
  }
  record.remark = theirs.remark;
  for (const Copy& copy : copies) {
    record.found_at = std::min(record.found_at, copy.record->found_at);
    record.first_seen_s = std::min(record.first_seen_s, copy.record->first_seen_s);
    add_patterns(record, copy.record->patterns);
  }
}

// Adds the runs that are new, or have come further. Returns whether there are any.
bool merge_runs(Contents& addition, const Contents& own, const Contents& source) {
  const size_t before = addition.runs.size();
  for (StoredRun run : source.runs) {
    const auto held = std::ranges::find(own.runs, run.id, &StoredRun::id);
    const bool is_held = held != own.runs.end();
    if (std::ranges::count(addition.runs, run.id, &StoredRun::id) > 0 ||
        (is_held && run.counts.cpu_seconds <= held->counts.cpu_seconds)) {
      continue;
    }
    run.round = own.last_round() + 1;
    run.is_finished = true;  // Its news is told here.
    addition.runs.push_back(run);
  }
  return addition.runs.size() > before;
}

}  // namespace

Contents merged(const Contents& own, const std::vector<Contents>& sources) {
  Contents addition{.records = own.records};
  std::map<std::string, std::vector<Copy>> copies;
  std::set<std::string> programs(own.corpus.begin(), own.corpus.end());
  for (const Contents& source : sources) {
    if (!merge_runs(addition, own, source)) continue;
    for (const auto& [id, record] : source.records) copies[id].push_back({&record, &source});
    std::ranges::copy(source.samples, std::back_inserter(addition.samples));
    std::ranges::copy(source.features, std::back_inserter(addition.features));
    for (const auto& [key, count] : source.tallies) {
      addition.tallies[key] = std::max(addition.tallies[key], count);
    }
    // Each gets an equal part of the corpus, for its newest programs.
    const size_t part = std::min(source.corpus.size(), kCorpusSize / sources.size() + 1);
    std::copy_if(source.corpus.end() - part, source.corpus.end(),
                 std::back_inserter(addition.corpus),
                 [&](const std::string& program) { return programs.insert(program).second; });
  }
  for (const auto& entry : copies) merge_finding(addition, entry.second, own.last_round() + 1);
  return addition;
}

}  // namespace stridefuzz
