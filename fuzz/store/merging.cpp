#include "fuzz/store/contents.h"

#include <algorithm>

#include "fuzz/store/finding_files.h"
#include "fuzz/store/store.h"

namespace stridefuzz {
namespace {

// A finding as one source has it.
struct Copy {
  const Record* record = nullptr;
  const Contents* source = nullptr;

  bool is_current() const { return record->tested_in == source->last_round(); }

  // The least is kept. A cause is open while any source still sees it, but not on the word of one
  // that has not looked, if another has seen it go.
  auto rank() const {
    const Record::Details& what = record->what;
    return std::tuple(!is_current(), !record->is_open(), what.simulated, what.flaky.has_value(),
                      what.priority != Priority::high, rank_of(what.severity), !what.witness,
                      what.ops, record->found_at);
  }
};

// A bug is fixed only when the triggers that each folder has met are gone.
void add_trigger_programs(Files& files, const std::string& own_trigger, const Copy& copy) {
  if (!copy.record->is_open()) return;
  const std::string& trigger = copy.record->what.triggers.at(0).id;
  for (const auto& [name, text] : copy.source->files.at(copy.record->id)) {
    if (name.ends_with(kTriggerEnding)) files.try_emplace(name, text);
    if (name == "program.sfz" && trigger != own_trigger)
      files.try_emplace(trigger + std::string(kTriggerEnding), text);
  }
}

void merge_finding(Contents& addition, const Contents& own, const std::vector<Copy>& copies) {
  const int64_t round = own.last_round() + 1;
  const Copy best = std::ranges::min(copies, {}, &Copy::rank);
  const Record& theirs = *best.record;
  const auto [place, is_new] = addition.records.try_emplace(theirs.id, theirs);
  Record& record = place->second;
  if (is_new) {
    if (theirs.is_open()) record.change = FindingStatus::is_new;
    record.changed_in = round;
    record.tested_in = 0;
  }
  if (best.is_current() && theirs.is_open()) record.fails(round, theirs.failed_on);
  if (best.is_current() && !theirs.is_open()) record.passes(round, theirs.changed_on);
  if (is_new || (best.is_current() && theirs.is_open())) {
    const Record::Details before = std::exchange(record.what, theirs.what);
    add_missing(record.what.when, before.when);
    add_missing(record.what.triggers, before.triggers);
    record.what.merged = true;
    addition.files[record.id] = best.source->files.at(record.id);
  }
  record.remark = theirs.remark;
  for (const Copy& copy : copies) {
    record.found_at = std::min(record.found_at, copy.record->found_at);
    record.first_seen_s = std::min(record.first_seen_s, copy.record->first_seen_s);
    add_missing(record.patterns, copy.record->patterns);
    add_missing(record.what.when, copy.record->what.when);
    add_missing(record.what.triggers, copy.record->what.triggers);
  }
  if (!addition.files.contains(record.id)) return;
  Files& files = addition.files[record.id];
  for (const Copy& copy : copies) add_trigger_programs(files, record.what.triggers[0].id, copy);
  if (!is_new)
    add_trigger_programs(files, record.what.triggers[0].id, {&own.records.at(record.id), &own});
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
    run.is_finished = true;  // This merge reports what it found.
    addition.runs.push_back(run);
  }
  return addition.runs.size() > before;
}

// A finding of an earlier release and the bug that it is a trigger of are one. It goes by the id
// that came first among `stored`, to which the source's other findings are added.
void use_stored_ids(Contents& source, std::vector<Record>& stored) {
  const auto has_trigger = [](const Record& bug, const Record& earlier) {
    return !earlier.is_located() &&
           std::ranges::count(bug.what.triggers, earlier.id, &Trigger::id) > 0;
  };
  const std::vector<Record> others = stored;
  for (auto [id, record] : std::exchange(source.records, {})) {
    const Record& own = record;
    const auto same = std::ranges::find_if(
        others, [&](const Record& x) { return has_trigger(x, own) || has_trigger(own, x); });
    if (same == others.end() || std::ranges::count(others, id, &Record::id) > 0) {
      stored.push_back(record);
    } else {
      record.id = same->id;
      set_paths(record, source.files.at(id));
      source.files.try_emplace(record.id, source.files.at(id));
      for (const auto& [key, count] : Tallies(source.tallies)) {
        if (std::get<1>(key) == id) source.tallies[{std::get<0>(key), record.id, kHits}] += count;
      }
    }
    source.records.try_emplace(record.id, record);
  }
}

}  // namespace

Contents merged(const Contents& own, std::vector<Contents> sources) {
  std::vector<Record> stored = own.listed(own.last_round());
  for (Contents& source : sources) use_stored_ids(source, stored);

  Contents addition{.records = own.records};
  std::map<std::string, std::vector<Copy>> copies;
  std::set<std::string> programs(own.corpus.begin(), own.corpus.end());
  for (const Contents& source : sources) {
    if (!merge_runs(addition, own, source)) continue;
    for (const auto& [id, record] : source.records) copies[id].push_back({&record, &source});
    // A job waits until the folder that it came from, or a run in this one, has finished it.
    for (const auto& [id, job] : own.jobs) {
      if (job.origin == source.origin) addition.finished_jobs.insert(id);
    }
    for (const auto& [id, job] : source.jobs) (addition.jobs[id] = job).origin = source.origin;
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
  for (const auto& entry : copies) merge_finding(addition, own, entry.second);
  return addition;
}

}  // namespace stridefuzz
