#include "fuzz/ledger/folder.h"

#include <fmt/format.h>

#include "fuzz/os/files.h"
#include "fuzz/report/report.h"
#include "fuzz/store/finding_files.h"
#include "fuzz/store/own_scripts.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// Samples get ever rarer, which keeps them few however long a run is.
constexpr double kGrowthBetweenSamples = 1.05;

bool holds_campaign(const Store& store) {
  return std::ranges::count(store.load().runs, RunSettings().command, &StoredRun::command) > 0;
}

}  // namespace

CampaignFolder::CampaignFolder(const RunSettings& settings)
    : settings_(settings),
      outer_store_(settings.out, Store::Access::write),
      within_(!settings.continues && holds_campaign(outer_store_) ? settings.command : ""),
      store_(within_.empty() ? outer_store_ : inner_store_.emplace(path(), Store::Access::write)) {
  Contents all = store_.load();
  restore_files(path(), all.files);
  known_ = without_fixed(settings.known, all.records);
  run_ = {.id = fmt::format("{}-{:.6f}", store_.origin(), unix_time()),
          .round = all.next_round(),
          .command = settings.command,
          .seed = settings.seed,
          .started_at = unix_time()};
  stored_tallies_ = all.tallies;
  if (!settings.continues) return;
  for (Record& record : all.listed(run_.round)) {
    annotate(record, known_);
    record.remark = "the run ended before it was tried again";
    changed_.insert(record.id);
    records_[record.id] = record;
  }
  files_ = all.files;
  coverage_.add(features_from(all.features));
  inherited_ = std::move(all);
}

void CampaignFolder::add_finding(Record found, Files files, const std::string& torch) {
  const std::lock_guard lock(mutex_);
  set_paths(found, files);
  found.changed_in = round();
  found.changed_on = torch;
  found.found_at = unix_time();
  Record& record = records_.try_emplace(found.id, found).first->second;
  record.what = found.what;
  record.fails(round(), torch);
  changed_.insert(record.id);
  remember_own_scripts(files);
  unsaved_.files[record.id] = files_[record.id] = files;
  found_[record.id] = std::move(files);
  sampled_at_ = 0;
}

void CampaignFolder::complete(Record found, const Files& files) {
  const std::lock_guard lock(mutex_);
  Record::Details& what = records_.at(found.id).what;
  set_paths(found, files);
  found.what.triggers = what.triggers;
  found.what.when = what.when;
  what = found.what;
  changed_.insert(found.id);
  remember_own_scripts(files);
  Files& stored = files_.at(found.id);
  // Saving writes the files that are missing.
  for (const auto& [name, text] : files) {
    const std::filesystem::path file = path() / finding_path(found.id, name);
    if (whole_file(file) == std::exchange(stored[name], text)) std::filesystem::remove(file);
  }
  unsaved_.files[found.id] = stored;
  std::filesystem::remove(path() / unconfirmed_path(found.id, ".py"));
}

void CampaignFolder::keep_trigger(const std::string& id, const std::string& trigger,
                                  std::string program) {
  const std::lock_guard lock(mutex_);
  if (!records_.contains(id)) return;
  Files& files = files_.at(id);
  files[trigger + std::string(kTriggerEnding)] = std::move(program);
  unsaved_.files[id] = files;
}

void CampaignFolder::amend(const std::string& id, const std::function<void(Record&)>& change) {
  const std::lock_guard lock(mutex_);
  if (!records_.contains(id)) return;
  change(records_.at(id));
  changed_.insert(id);
}

std::optional<Record> CampaignFolder::record_of(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return records_.contains(id) ? std::optional(records_.at(id)) : std::nullopt;
}

void CampaignFolder::rename(const std::string& old_id, const std::string& id,
                            const Location& location) {
  const std::lock_guard lock(mutex_);
  Record earlier = records_.extract(old_id).mapped();
  const Files old_files = files_.extract(old_id).mapped();
  const auto [place, is_first] = records_.try_emplace(id, earlier);
  Record& record = place->second;
  // Beside another's repro, its own files have its old id before their names.
  const auto name_of = [&, is_first = is_first](const std::string& name) {
    const bool is_program = name == "program.sfz" || name == "repro.sfz";
    return is_first ? name : old_id + (is_program ? std::string(kTriggerEnding) : "." + name);
  };
  for (const auto& [name, text] : old_files) files_[id][name_of(name)] = text;
  if (is_first) {
    record.id = id;
    set_location(record.what, location);
    set_paths(record, files_[id]);
    std::erase_if(record.what.triggers, std::not_fn(&Trigger::is_located));
  } else {
    record.hits += earlier.hits;
    record.found_at = std::min(record.found_at, earlier.found_at);
  }
  changed_.erase(old_id);
  changed_.insert(id);
  if (id == old_id) return;
  unsaved_.renamed[old_id] = id;
  unsaved_.files.erase(old_id);
  unsaved_.files[id] = files_[id];
  own_tallies_.erase({old_id, kHits});
  stored_tallies_[{store_.origin(), id, kHits}] +=
      stored_tallies_[{store_.origin(), old_id, kHits}];
  // The user may have edited them, or have put others beside them.
  std::error_code absent;
  const std::filesystem::path from = path() / finding_path(old_id);
  std::filesystem::create_directories(path() / finding_path(id));
  for (const std::filesystem::path& file :
       std::vector<std::filesystem::path>(std::filesystem::directory_iterator(from, absent), {})) {
    // One that is there already was moved by a run that was killed before it could save.
    const std::filesystem::path moved = path() / finding_path(id, name_of(file.filename()));
    if (!std::filesystem::exists(moved)) std::filesystem::rename(file, moved);
    if (old_files.contains(file.filename()) && whole_file(file) == old_files.at(file.filename()))
      std::filesystem::remove(file);
  }
  std::filesystem::remove(from, absent);
}

void CampaignFolder::store_job(const std::string& id, StoredJob job) {
  const std::lock_guard lock(mutex_);
  unsaved_.finished_jobs.erase(id);
  write_file(path() / pending_path(id, job.scenario.has_value()), job.program);
  if (settings_.continues) store_.commit({.jobs = {{id, job}}});
  waiting_[id] = std::move(job);
  has_news_ = true;
}

void CampaignFolder::drop_job(const std::string& id) {
  const std::lock_guard lock(mutex_);
  waiting_.erase(id);
  unsaved_.finished_jobs.insert(id);
  std::error_code absent;
  for (const bool is_scenario : {false, true}) {
    const std::filesystem::path file = path() / pending_path(id, is_scenario);
    std::filesystem::remove(file, absent);
    std::filesystem::remove(file.parent_path(), absent);  // If it is empty.
  }
  has_news_ = true;
}

void CampaignFolder::reach(const Program& program, const std::vector<FactsByRole>& eager) {
  std::map<std::string_view, LayoutClass> layouts;
  const std::vector<std::string> names = program.value_names();
  if (!eager.empty() && eager[0].contains(Role::value)) {
    const auto& values = eager[0].at(Role::value);
    for (size_t i = 0; i < std::min(names.size(), values.size()); ++i) {
      if (values[i]) layouts[names[i]] = class_of(values[i]->geometry);
    }
  } else {
    for (const Input& input : program.inputs) {
      layouts[input.name] = class_of(geometry_of(input.sizes, input.layout, program.bindings[0]));
    }
  }
  const std::lock_guard lock(mutex_);
  for (const Call& call : program.calls) {
    for (const std::string& operand : call.operands()) {
      if (const auto layout = layouts.find(operand); layout != layouts.end())
        ++own_tallies_[{call.op,
                        std::string(kLayoutClassNames.at(static_cast<size_t>(layout->second)))}];
    }
  }
}

void CampaignFolder::cover(const Program& program, const Features& features) {
  const std::lock_guard lock(mutex_);
  if (!coverage_.add(features)) return;
  for (const Feature feature : features) unsaved_.features.push_back(feature.bits);
  unsaved_.corpus.push_back(to_text(program));
}

KnownFindings CampaignFolder::take_over(const Bugs& bugs, Summary& summary) {
  KnownFindings known = known_;
  bugs.for_each([&](const std::string& id, const Bug& bug) {
    if (bug.hits > 0) own_tallies_[{id, kHits}] = bug.hits;
    if (bug.is_known && bug.hits > 0)
      summary.known[id] = {unless_empty(bug.link), bug.note, bug.hits};
    // With a match=, an entry would cover less than the user's does.
    if (bug.is_known && !bug.is_wide) known[id] = static_cast<const KnownFinding&>(bug);
    const auto found = records_.find(id);
    if (found == records_.end() || bug.state != Bug::State::reported) return;
    Record& record = found->second;
    const auto sizes = [&] {
      return std::array{record.patterns.size(), record.what.when.size(),
                        record.what.triggers.size()};
    };
    const auto before = sizes();
    for (const Pattern& x : bug.patterns) add_missing(record.patterns, {to_text(x)});
    for (const OperandCondition& x : bug.conditions) add_missing(record.what.when, {to_text(x)});
    add_missing(record.what.triggers, bug.triggers);
    // Only its own program has stopped failing.
    const bool is_back = !record.is_open() && record.changed_in == round() && bug.hits > 0;
    if (is_back) record.fails(round(), summary.environment.torch_version);
    if (is_back || sizes() != before) changed_.insert(id);
  });
  return known;
}

void CampaignFolder::save(Summary& summary, const Bugs& bugs, bool is_finished) {
  const std::lock_guard lock(mutex_);
  has_news_ = false;
  const KnownFindings known = take_over(bugs, summary);
  summary.cells = coverage_.distinct(Feature::Kind::cell);
  summary.pairs = coverage_.distinct(Feature::Kind::pair);
  summary.waiting = waiting_;
  run_.counts = static_cast<const Counts&>(summary);
  run_.environment = summary.environment;
  run_.is_finished = is_finished;
  unsaved_.runs = {run_};
  if (is_finished || summary.cpu_seconds >= sampled_at_ * kGrowthBetweenSamples) {
    sampled_at_ = summary.cpu_seconds;
    unsaved_.samples.push_back({run_.id, unix_time(), sampled_at_, summary.cells, summary.pairs});
  }
  for (const auto& [what, count] : own_tallies_) {
    const Tallies::key_type key{store_.origin(), what.first, what.second};
    unsaved_.tallies[key] = stored_tallies_[key] + count;
  }
  for (const std::string& id : changed_) unsaved_.records[id] = records_.at(id);
  store_.commit(unsaved_);
  changed_.clear();
  for (const auto& [id, files] : std::exchange(found_, {})) write_files(path(), id, files);
  restore_files(path(), std::exchange(unsaved_, {}).files);

  summary.findings.clear();
  for (const auto& [id, record] : records_) {
    const auto own = own_tallies_.find({id, kHits});
    summary.findings.emplace_back(record).hits += own == own_tallies_.end() ? 0 : own->second;
  }
  sort_for_reading(summary.findings, round());
  write_summary(settings_.out, summary, within_);
  write_known(path(), known, summary.findings);
}

void CampaignFolder::write_reports() {
  const std::lock_guard lock(mutex_);
  stridefuzz::write_reports(store_.load(), {.folder = path()});
}

}  // namespace stridefuzz
