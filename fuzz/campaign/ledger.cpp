#include "fuzz/campaign/ledger.h"

#include <fmt/format.h>

#include "program/operators.h"

#include <algorithm>

#include "fuzz/os/files.h"
#include "fuzz/os/machine.h"
#include "fuzz/store/finding_files.h"
#include "program/device.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// Of the programs that are likely to show a known cause: the first few, and then one in so many.
constexpr uint64_t kFirstLetThrough = 2;
constexpr uint64_t kPeriodLetThrough = 8;

}  // namespace

Ledger::Ledger(const RunSettings& settings, std::function<void(const Record&)> on_report)
    : settings_(settings), on_report_(std::move(on_report)), folder_(settings) {
  summary_.seed = settings.seed;
  summary_.round = folder_.round();
  for (const auto& [id, known] : folder_.known()) {
    entries_[id].reported = true;
    for (const Pattern& pattern : known.patterns) recogniser_.learn(pattern, id);
    for (const OperandCondition& condition : known.conditions) recogniser_.learn(condition, id);
  }
  std::vector<Record> untested;
  for (auto& [id, record] : folder_.records()) {
    if (record.is_open()) take_as_reported(record);
    record.remark = "the run ended before it was tried again";
    untested.push_back(record);
  }
  sort_for_retesting(untested);
  to_retest_.assign(untested.begin(), untested.end());
}

void Ledger::take_as_reported(const Record& record) {
  entries_[record.id].reported = true;
  for (const std::string& text : record.patterns) recogniser_.learn(parse_pattern(text), record.id);
  for (const std::string& text : record.what.when)
    recogniser_.learn(parse_operand_condition(text), record.id);
}

void Ledger::update(const std::function<void(Summary&)>& change) {
  const std::lock_guard lock(mutex_);
  change(summary_);
}

Summary Ledger::summary() {
  const std::lock_guard lock(mutex_);
  return summary_;
}

void Ledger::save(bool is_finished) {
  const std::lock_guard lock(mutex_);
  if (summary_.environment.torch_version.empty()) return;
  KnownFindings known = folder_.known();
  for (auto& [id, entry] : known) {
    entry.patterns = recogniser_.patterns_of(id);
    entry.conditions = recogniser_.conditions_of(id);
    if (const uint64_t hits = entries_.at(id).hits; hits > 0) {
      summary_.known[id] = {unless_empty(entry.link), entry.note, hits};
    }
  }
  folder_.save(summary_, known, is_finished);
}

void Ledger::write_reports() {
  const std::lock_guard lock(mutex_);
  folder_.write_reports();
}

void Ledger::reach(const Program& program, const std::vector<FactsByRole>& eager) {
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
      if (const auto layout = layouts.find(operand); layout != layouts.end()) {
        folder_.count(call.op, kLayoutClassNames.at(static_cast<size_t>(layout->second)));
      }
    }
  }
}

void Ledger::count_exempted(const Exempted& use, const Target& target, const Program& program,
                            const std::string& file, uint64_t times) {
  const std::lock_guard lock(mutex_);
  NotCompared& entry = summary_.not_compared[{target.label(), name_of(use.why), use.kind}];
  if (entry.count == 0) entry = {0, file.empty() ? to_text(program) : file, use.message};
  entry.count += times;
}

bool Ledger::lists_apart(const Hit& hit) {
  const Pipeline& guilty = *hit.target.pipeline;
  const auto answers_for_it = [&](const Target& asked) {
    const Pipeline& pipeline = *asked.pipeline;
    return pipeline.is_extension() ? &pipeline == &guilty
                                   : pipeline.includes(guilty) || hit.target.is_eager();
  };
  const bool has_users_rule =
      hit.rule && hit.rule->place && !hit.rule->place->file.starts_with("torch/");
  const bool may_be_custom =
      hit.cause.op ? is_custom({.op = *hit.cause.op}) : has_custom_call(hit.program);
  // The owner of a case is to hear of whatever makes it go wrong.
  if (settings_.has_cases || !settings_.setup.has_extension() || has_users_rule || may_be_custom ||
      std::ranges::any_of(settings_.setup.targets, answers_for_it))
    return false;
  const std::string difference =
      hit.evidence ? fmt::format("eager {}, here {}", hit.evidence->eager, hit.evidence->traced)
                   : "";
  count_exempted({Exemption::pytorchs_own, id_of(hit.cause), difference}, hit.target, hit.program);
  return true;
}

bool Ledger::is_listed_apart(const Hit& hit) {
  const std::lock_guard lock(mutex_);
  return summary_.not_compared.contains(
      {hit.target.label(), name_of(Exemption::pytorchs_own), id_of(hit.cause)});
}

void Ledger::cover(const Program& program, const Features& features) {
  const std::lock_guard lock(mutex_);
  folder_.cover(program, features);
}

std::optional<Record> Ledger::next_to_retest() {
  const std::lock_guard lock(mutex_);
  if (to_retest_.empty()) return std::nullopt;
  Record record = std::move(to_retest_.front());
  to_retest_.pop_front();
  return record;
}

bool Ledger::retested(const std::string& id, const Retested& result) {
  const std::lock_guard lock(mutex_);
  Record& record = folder_.records().at(id);
  const bool was_open = record.is_open();
  record.remark = result.remark;
  if (result.outcome == Retested::Outcome::fails) {
    record.fails(summary_.round, summary_.environment.torch_version);
    take_as_reported(record);
  } else if (result.outcome == Retested::Outcome::passes && was_open && entries_[id].hits > 0) {
    record.remark = "its own program passes, but another has shown it";
  } else if (result.outcome == Retested::Outcome::passes) {
    record.passes(summary_.round, summary_.environment.torch_version);
    // Whatever looks like it from now on is looked into.
    entries_[id].reported = is_known(id);
    if (!is_known(id)) recogniser_.forget(id);
  }
  folder_.changed(id);
  return !was_open && record.is_open();
}

Ledger::Entry& Ledger::count_hit(const std::string& id) {
  Entry& entry = entries_[id];
  if (entry.hits++ == 0) entry.first_seen_s = cpu_seconds();
  folder_.count(id, kHits);
  // Only its first program has stopped failing.
  const auto record = folder_.records().find(id);
  if (record != folder_.records().end() && !record->second.is_open() &&
      record->second.changed_in == summary_.round) {
    record->second.fails(summary_.round, summary_.environment.torch_version);
    folder_.changed(id);
  }
  return entry;
}

std::string Ledger::id_for(const Cause& cause) const {
  const auto is_in_folder = [&](const std::string& x) { return inherited().records.contains(x); };
  const auto is_listed = [&](const std::string& x) { return folder_.known().contains(x); };
  std::string earlier = stored_id(without_device(cause), is_in_folder);
  if (cause.on_cuda && is_in_folder(earlier) &&
      is_cuda(inherited().records.at(earlier).what.device))
    return earlier;
  const std::string id = stored_id(cause, is_in_folder);
  return is_in_folder(id) ? id : stored_id(cause, is_listed);
}

bool Ledger::claim(const Cause& cause) {
  const std::lock_guard lock(mutex_);
  Entry& entry = count_hit(id_for(cause));
  entry.kind = cause.kind;
  if (entry.is_closed()) return false;
  ++entry.attempts;
  entry.claimed = true;
  return true;
}

void Ledger::release(const std::string& id) {
  const std::lock_guard lock(mutex_);
  entries_[id].claimed = false;
}

Kind Ledger::kind_of(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return entries_.at(id).kind;
}

bool Ledger::is_reported(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return entries_[id].reported;
}

void Ledger::remember(const Pattern& pattern, const std::string& id) {
  const std::lock_guard lock(mutex_);
  recogniser_.learn(pattern, id);
  if (folder_.records().contains(id)) store_patterns(id);
}

bool Ledger::is_beside(const Cause& cause, const Hit& hit) {
  const std::lock_guard lock(mutex_);
  return is_outside(hit, recogniser_.conditions_of(id_for(cause)));
}

bool Ledger::widens(const Cause& cause, const OperandCondition& condition) {
  const std::lock_guard lock(mutex_);
  const std::string id = id_for(cause);
  const auto ends_below = [&](const OperandCondition& x) {
    return x.highest_rank < condition.rank;
  };
  if (!entries_[id].is_of_this_run ||
      std::ranges::any_of(recogniser_.conditions_of(id), ends_below))
    return false;
  recogniser_.learn(condition, id);
  store_patterns(id);
  return true;
}

std::vector<OperandCondition> Ledger::conditions_below(const Hit& hit) {
  const std::lock_guard lock(mutex_);
  return recogniser_.conditions_below(hit);
}

std::set<std::string> Ledger::ids_met() {
  const std::lock_guard lock(mutex_);
  std::set<std::string> ids;
  for (const auto& [id, entry] : entries_) {
    if (entry.hits > 0) ids.insert(id);
  }
  for (const auto& entry : folder_.records()) ids.insert(entry.first);
  return ids;
}

void Ledger::store_patterns(const std::string& id) {
  Record& record = folder_.records().at(id);
  record.patterns.clear();
  for (const Pattern& pattern : recogniser_.patterns_of(id))
    record.patterns.push_back(to_text(pattern));
  record.what.when.clear();
  for (const auto& condition : recogniser_.conditions_of(id))
    record.what.when.push_back(to_text(condition));
  folder_.changed(id);
}

std::optional<std::string> Ledger::recognise(const Hit& hit) {
  const std::lock_guard lock(mutex_);
  if (!guesses_causes()) return std::nullopt;
  for (const std::string& id : recogniser_.ids_for(hit)) {
    if (entries_[id].is_closed()) {
      count_hit(id);
      return id;
    }
  }
  return std::nullopt;
}

Exclusions Ledger::exclusions_in(const Program& program, const FactsByRole& eager,
                                 const Target& target, const std::vector<Target>& screened,
                                 bool lets_some_through) {
  const std::lock_guard lock(mutex_);
  Exclusions exclusions;
  for (auto& [id, calls] : recogniser_.suspect_calls(program, eager, target, screened)) {
    const uint64_t number = lets_some_through ? ++entries_[id].suspected : 0;
    const bool goes_through =
        lets_some_through && (number <= kFirstLetThrough || number % kPeriodLetThrough == 0);
    if (!goes_through) exclusions.calls.merge(calls);
  }
  return exclusions;
}

void Ledger::report(Record record, Files files) {
  set_paths(record, files);
  update([&](Summary& summary) {
    Entry& entry = entries_.at(record.id);
    entry.reported = entry.is_of_this_run = true;
    record.first_seen_s = entry.first_seen_s;
    for (const std::string& text : record.what.when)
      recogniser_.learn(parse_operand_condition(text), record.id);
    folder_.add_finding(record, std::move(files), summary.environment.torch_version);
    store_patterns(record.id);
    summary.unconfirmed.erase(record.id);
  });
  save();
  on_report_(record);
}

void Ledger::amend(const std::string& id, const std::function<void(Record::Details&)>& change) {
  const std::lock_guard lock(mutex_);
  if (!entries_[id].is_of_this_run) return;
  change(folder_.records().at(id).what);
  folder_.changed(id);
}

std::optional<Record::Details> Ledger::details_of(const std::string& id) {
  const std::lock_guard lock(mutex_);
  if (!entries_[id].is_of_this_run) return std::nullopt;
  return folder_.records().at(id).what;
}

std::string Ledger::set_aside(const std::string& id, const Program* program, std::string reason) {
  const std::string path = unconfirmed_path(id, program != nullptr ? kProgramExtension : ".py");
  update([&](Summary& summary) {
    if (program != nullptr) {
      Program kept = *program;
      if (is_cuda(summary.environment.device)) kept.device = summary.environment.device;
      write_file(folder() / path, to_text(kept));
    }
    entries_[id].claimed = false;
    summary.unconfirmed[id] = {std::move(reason), path};
  });
  return id;
}

}  // namespace stridefuzz
