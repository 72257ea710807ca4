#include "fuzz/campaign/folder.h"

#include <fmt/format.h>

#include "fuzz/os/machine.h"
#include "fuzz/report/report.h"
#include "fuzz/store/finding_files.h"
#include "fuzz/store/own_scripts.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// So the samples of a run are few, however long it is.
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
    inherited_hits_[record.id] = record.hits;
    changed(record.id);
    records_[record.id] = record;
  }
  coverage_.add(features_from(all.features));
  inherited_ = std::move(all);
}

void CampaignFolder::add_finding(Record found, Files files, const std::string& torch) {
  found.changed_in = round();
  found.changed_on = torch;
  found.found_at = unix_time();
  Record& record = records_.try_emplace(found.id, found).first->second;
  record.what = found.what;
  record.fails(round(), torch);
  changed(record.id);
  remember_own_scripts(files);
  unsaved_.files[record.id] = std::move(files);
  sampled_at_ = 0;
}

void CampaignFolder::count(const std::string& subject, std::string_view measure) {
  ++own_tallies_[{subject, std::string(measure)}];
}

void CampaignFolder::cover(const Program& program, const Features& features) {
  if (!coverage_.add(features)) return;
  for (const Feature feature : features) unsaved_.features.push_back(feature.bits);
  unsaved_.corpus.push_back(to_text(program));
}

uint64_t CampaignFolder::hits_of(const std::string& id) const {
  const auto inherited = inherited_hits_.find(id);
  const auto own = own_tallies_.find({id, kHits});
  return (inherited == inherited_hits_.end() ? 0 : inherited->second) +
         (own == own_tallies_.end() ? 0 : own->second);
}

void CampaignFolder::save(Summary& summary, const KnownFindings& known, bool is_finished) {
  summary.cpu_seconds = cpu_seconds();
  summary.cells = coverage_.distinct(Feature::Kind::cell);
  summary.pairs = coverage_.distinct(Feature::Kind::pair);
  run_.counts = static_cast<const Counts&>(summary);
  run_.environment = summary.environment;
  run_.is_finished = is_finished;
  unsaved_.runs = {run_};
  if (is_finished || summary.cpu_seconds >= sampled_at_ * kGrowthBetweenSamples) {
    sampled_at_ = summary.cpu_seconds;
    unsaved_.samples.push_back({run_.id, unix_time(), sampled_at_, summary.cells, summary.pairs});
  }
  for (const std::string& id : changed_) unsaved_.records[id] = records_.at(id);
  for (const auto& [what, count] : own_tallies_) {
    const Tallies::key_type key{store_.origin(), what.first, what.second};
    unsaved_.tallies[key] = stored_tallies_[key] + count;
  }
  store_.commit(unsaved_);
  changed_.clear();
  for (const auto& [id, files] : std::exchange(unsaved_, {}).files) {
    write_files(path(), id, files);
  }

  summary.findings.clear();
  for (const auto& [id, record] : records_)
    summary.findings.emplace_back(record).hits = hits_of(id);
  sort_for_reading(summary.findings, round());
  write_summary(settings_.out, summary, within_);
  write_known(path(), known, summary.findings);
}

void CampaignFolder::write_reports() const {
  stridefuzz::write_reports(store_.load(), {.folder = path()});
}

}  // namespace stridefuzz
