#include "fuzz/store/record.h"

#include <algorithm>

#include "program/text.h"

namespace stridefuzz {
namespace {

Json json_of(const Arg& option) {
  switch (option.kind) {
    case Arg::Kind::boolean: return option.integer != 0;
    case Arg::Kind::integer: return option.integer;
    case Arg::Kind::real: return option.real;
    case Arg::Kind::string: return option.text;
    default: return nullptr;
  }
}

void set_ranking(Record::Details& what, const Ranking& ranking) {
  what.priority = ranking.priority;
  what.priority_reason = ranking.reason;
}

}  // namespace

Record record_of(const Finding& finding, const std::string& device) {
  const Mismatch& evidence = finding.evidence;
  Record::Details what{
      .title = finding.title,
      .pipeline = finding.target.pipeline->name,
      .dynamic = finding.target.dynamic,
      .phase = name_of(finding.phase),
      .kind = name_of(finding.cause.kind),
      .op = finding.cause.op,
      .ops = finding.subject.outline().calls.size(),
      .expected = evidence.eager,
      .actual = evidence.traced,
      .message = unless_empty(evidence.message),
      .caveat = finding.rests_on_caveat(),
      .severity = finding.severity(),
      .stage = finding.stage,
      .rule = finding.rule,
      .raised_at = evidence.raised_at,
      .condition = unless_empty(finding.condition),
      .first_backend = finding.first_backend ? finding.first_backend->code.backend : OptionalText(),
      .flaky = finding.flaky,
      .minimising = finding.minimising,
      .device = device};
  what.merged = false;
  what.reach = finding.reach();
  set_ranking(what, rank(finding));
  what.eager_at_fault = finding.is_eagers_fault;
  if (finding.laws) {
    what.law = finding.laws->eager;
    what.rule_law = finding.laws->rule;
    what.law_note = finding.laws->note;
  }
  what.source = finding.origin;
  what.kernel = finding.local ? finding.local->kernel() : finding.location.kernel;
  if (finding.is_only_seen) what.step = finding.local->step;
  what.simulated = finding.is_simulated;
  what.pass = finding.pass();
  set_location(what, finding.location);
  for (const auto& [name, value] : finding.subject.outline().options)
    what.options[name] = json_of(value);
  if (finding.operand_condition) what.when = {to_text(*finding.operand_condition)};
  if (!finding.subject.is_case()) {
    for (const Input& input : finding.subject.outline().inputs) {
      what.inputs.push_back({input.name, geometry_of(input.sizes, input.layout,
                                                     finding.subject.outline().bindings[0])});
    }
  }
  if (evidence.eager_layout != evidence.traced_layout) {
    what.results = {{"eager", evidence.eager_layout}, {what.pipeline, evidence.traced_layout}};
  }
  if (finding.is_own_witness() && !finding.witness && !finding.is_only_seen)
    what.witness = what.repro;
  return {finding.id, what};
}

void set_location(Record::Details& what, const Location& location) {
  if (location.component.empty()) return;
  what.location = location;
  // The operator's rule may only lead to the step that is guilty.
  if (location.file || location.step || !what.rule) return;
  what.location->component = what.stage;
  what.location->set_place(*what.rule);
}

FindingStatus Record::status_in(int64_t round) const {
  return !is_open() || (changed_in == round && !is_accepted) ? change : FindingStatus::known;
}

void Record::fails(int64_t round, const std::string& torch) {
  if (!is_open()) {
    // If only its first program has stopped failing, the cause was never gone.
    const bool was_ever_gone = changed_in < round;
    change = FindingStatus::regressed;
    changed_in = was_ever_gone ? round : round - 1;
    changed_on = was_ever_gone ? torch : failed_on;
  }
  tested_in = round;
  failed_on = torch;
  remark.clear();
}

void Record::passes(int64_t round, const std::string& torch) {
  if (is_open()) {
    change = FindingStatus::fixed;
    changed_in = round;
    changed_on = torch;
  }
  tested_in = round;
  remark.clear();
}

void rank_stored(Record::Details& what, const Files& files) try {
  if (!what.priority_reason.empty()) return;
  set_ranking(what, {Priority::low, "the release that found it did not say who gets hurt"});
  if (!what.reach) return;
  const auto file = files.find(files.contains("witness.sfz") ? "witness.sfz" : "program.sfz");
  const Program program = file == files.end() ? Program() : parse_program(file->second);
  const bool is_deployed =
      what.target() && what.target()->pipeline->role.is_deployed && are_deployed(program.options);
  set_ranking(what, rank(Harm{what.severity, *what.reach, is_deployed, what.simulated, program}));
} catch (const ParseError&) {
  what.priority_reason = "its program is of a later release";
}

void sort_for_reading(std::vector<Record>& records, int64_t round) {
  std::ranges::sort(records, {}, [&](const Record& x) {
    return std::tuple(!x.is_open(), !x.is_new_or_regressed_in(round),
                      !x.is_open() && x.changed_in != round, x.what.priority != Priority::high,
                      std::max(rank_of(x.what.severity), rank_of(Severity::error)),
                      // Eager and the default are both what everybody runs.
                      std::max(x.what.reach.value_or(Reach::other_backend), Reach::default_compile),
                      rank_of(x.what.severity), x.what.reach, x.what.law_note.has_value(),
                      std::string_view(x.id));
  });
}

}  // namespace stridefuzz
