#include "fuzz/cases/case_checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "program/digest.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

// The case counts as compared if any of its forms was. What any of them left out stays on record.
void merge_into(Verdict& overall, const Verdict& form) {
  overall.status = std::min(overall.status, form.status);
  overall.outputs += form.outputs;
  overall.unjudged_outputs += form.unjudged_outputs;
  std::ranges::copy(form.exempted, std::back_inserter(overall.exempted));
}

bool is_any(const Hit& /*hit*/) { return true; }

}  // namespace

std::string plain_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  return name;
}

CaseChecker::CaseChecker(Campaign& campaign, Workers& workers, CaseSettings settings)
    : campaign_(campaign),
      workers_(workers),
      settings_(std::move(settings)),
      file_(workers.python().open_case(settings_.path)),
      imported_(with_options(import_recordings(file_.recordings), settings_.options)),
      written_(workers, file_, imported_, settings_.name, settings_.keywords),
      minimiser_(workers, settings_.path,
                 campaign.ledger().folder.path() / "unconfirmed" /
                     fmt::format("case-{:x}", digest_of(settings_.path.string())),
                 settings_.options) {
  for (const RecordedCall& call : file_.recordings[0].calls)
    listing_.calls.push_back({.op = call.op});
  if (settings_.is_counted)
    campaign_.counts().count(imported_.programs.empty() ? Program{} : imported_.programs[0]);
}

bool CaseChecker::has_custom_call() const { return std::ranges::any_of(listing_.calls, is_custom); }

std::set<std::string> CaseChecker::check(const Target& target, std::optional<bool> varies) {
  const bool runs_as_written = written_.suits(target);
  Outcome written = runs_as_written ? run_as_written(target) : Outcome{{Verdict::Status::refused}};
  Triaged triaged;
  // Where a compiler picks layouts, the one that it gives a model's result is no wrong prediction.
  const bool needs_harm =
      settings_.is_watched || (file_.traits.is_model && target.pipeline->promises.picks_layouts);
  if (needs_harm && runs_as_written && !written.shows_harm()) {
    if (written.finding)
      written.verdict.exempted.push_back(
          exempted(Exemption::unobserved, written.finding->evidence));
    triaged.has_unconfirmed = settings_.expects_same_results && written.strays;
  } else if (runs_as_written && written.verdict.status == Verdict::Status::refused &&
             !written.finding) {
    // An error may be one call's, while a limitation holds for the whole.
    if (std::ranges::count(written.verdict.exempted, Exemption::refused, &Exempted::why) > 0)
      triaged = check_parts(target, written, /*trusts_import=*/true);
  } else {
    triaged = check_imported(target, written, /*trusts_import=*/!runs_as_written);
    if (written.finding && !explains(triaged.ids, *written.finding))
      triaged.add(report_as_written(written));
  }
  if (runs_as_written && !written.shows_harm() && written.verdict.is_compared())
    triaged.add(check_locally(target, written.verdict));
  is_in_a_repro_ = is_in_a_repro_ || (has_custom_call() && !triaged.ids.empty());
  if (!runs_as_written && written.verdict.exempted.empty() && !written.verdict.is_compared()) {
    written.verdict.exempted.push_back(
        {Exemption::outside_promise, "it cannot be imported", imported_.why_not});
  }
  rank_by_harm(triaged.ids, written);
  if (written.shows_harm() && written.finding->target.pipeline->is_compiler())
    look_for_workaround(triaged.ids, *written.finding);
  if (varies.value_or(file_.traits.is_model || has_custom_call() ||
                      target.pipeline->code.is_users)) {
    const Triaged varied = check_variations(target);
    rank_by_harm(varied.ids, {});
    triaged.add(varied);
  }
  if (settings_.is_counted) record(target, written.verdict, triaged);
  return triaged.ids;
}

CaseChecker::Outcome CaseChecker::run_as_written(const Target& target) {
  Outcome written = written_.run(target);
  if (!written.finding || !target.pipeline->role.only_screens) return written;
  Outcome compiled = written_.run(Target::of(target.pipeline->kin.stands_for, target.dynamic));
  if (!compiled.finding && compiled.verdict.is_compared())
    compiled.verdict.exempted.push_back(
        exempted(Exemption::not_when_compiled, written.finding->evidence));
  return compiled;
}

Triaged CaseChecker::check_imported(const Target& target, Outcome& written, bool trusts_import) {
  const bool exposes_nodes = target.pipeline->exposes_nodes();
  Triaged triaged;
  const auto is_explained = [&] {
    return written.finding && explains(triaged.ids, *written.finding);
  };
  // Where nodes are hidden, a bug is found sooner in a small part than by halving the whole.
  const bool starts_with_parts = written.shows_harm() && !exposes_nodes && is_long(listing_);
  if (starts_with_parts) triaged = check_parts(target, written, trusts_import);
  if (!is_explained()) triaged.add(check_whole(target, written, trusts_import));
  const bool lacks_whole = (imported_.programs.empty() && exposes_nodes) ||
                           written.verdict.status == Verdict::Status::refused;
  if (!starts_with_parts && (written.finding ? !is_explained() : lacks_whole))
    triaged.add(check_parts(target, written, trusts_import));
  return triaged;
}

std::vector<Program> CaseChecker::whole_programs(const Target& target, bool differs) const {
  std::vector<Program> programs = imported_.programs;
  if (!differs) return programs;
  if (!programs.empty() && target.pipeline->is_compiler()) {
    if (auto reordered = with_inputs_in_order_of_use(programs[0])) programs.push_back(*reordered);
  }
  for (Program& program : import_constructs(file_.with_constructs)) {
    program.options = settings_.options;
    if (takes_constructs_of(program, target)) programs.push_back(std::move(program));
  }
  return programs;
}

// Unless the import is trusted, a wrong layout may do no harm yet, but anything worse that the case
// itself does not show comes from our rendering of it.
Triaged CaseChecker::check_whole(const Target& target, Outcome& written, bool trusts_import) {
  Triaged triaged;
  for (const Program& program : whole_programs(target, written.finding.has_value())) {
    Verdict verdict = judge(workers_, program, target);
    if (trusts_import && !written.verdict.is_compared()) written.verdict = verdict;
    if (!trusts_import && !written.finding) {
      drop_hits(verdict, target, Exemption::imported_form,
                [](const Hit& hit) { return !is_metadata(hit.cause.kind); });
    }
    if (settings_.is_watched && !verdict.shows_harm) {
      drop_hits(verdict, target, Exemption::unobserved, is_any);
      continue;
    }
    triaged.add(triage(verdict, target));
    if (triaged.ids.empty() || target.pipeline->exposes_nodes()) continue;
    const auto is_known = [&](const std::string& id) {
      return campaign_.ledger().bugs[id].is_known;
    };
    if (std::ranges::all_of(triaged.ids, is_known) && !verdict.hits.empty())
      triaged.add(campaign_.settle_behind(workers_, verdict.hits[0], target));
    // A known bug is not to hide one that only a tangent in another layout shows.
    if (std::ranges::all_of(triaged.ids, is_known)) continue;
    // A wrong layout of a result is no reason for the harm that a later tangent shows.
    if (verdict.shows_harm || !written.shows_harm()) break;
  }
  return triaged;
}

Triaged CaseChecker::check_parts(const Target& target, Outcome& written, bool trusts_import) {
  const bool needs_backward = !written.finding || written.finding->phase == Phase::backward ||
                              written.finding->cause.kind == Kind::error;
  const bool with_backward = imported_.outlines[0].has_backward() && needs_backward;
  Triaged triaged;
  const auto [parts, left_out] = parts_of(file_.recordings[written.binding], with_backward);
  if (left_out > 0) {
    const Exempted use{Exemption::not_importable, "", std::to_string(left_out) + " calls"};
    // With no run as written, nothing else has compared these calls.
    if (trusts_import) written.verdict.exempted.push_back(use);
    if (!trusts_import) campaign_.counts().count_exempted(use, target, {}, settings_.label);
  }
  for (const Program& cut : parts) {
    std::optional<Program> part = as_eager_takes_it(workers_, cut);
    if (!part) {
      campaign_.counts().count_exempted(
          {Exemption::imported_form, "", "eager rejects a part of it"}, target, cut,
          settings_.label);
      // With no run as written, nothing else has compared these calls.
      if (trusts_import)
        written.verdict.exempted.push_back({Exemption::invalid, "", "eager rejects a part of it"});
      continue;
    }
    part->options = settings_.options;
    Verdict verdict = judge(workers_, *part, target);
    if (trusts_import) merge_into(written.verdict, verdict);
    if (!trusts_import && !written.finding) {
      drop_hits(verdict, target, Exemption::imported_form,
                [](const Hit& hit) { return !is_metadata(hit.cause.kind); });
    }
    const bool seeks_one_cause = written.shows_harm() && !target.pipeline->exposes_nodes();
    if ((seeks_one_cause || settings_.is_watched) && !verdict.shows_harm) {
      drop_hits(verdict, target, Exemption::unobserved, is_any);
      continue;
    }
    triaged.add(triage(verdict, target));
    const auto is_new = [&](const std::string& id) {
      return !campaign_.ledger().bugs[id].is_known;
    };
    if (seeks_one_cause && std::ranges::any_of(triaged.ids, is_new)) break;
  }
  return triaged;
}

// At the ends of a model, the rounding of all its layers hides a small error in one.
Triaged CaseChecker::check_locally(const Target& target, Verdict& verdict) {
  const bool is_deep = file_.traits.is_model || is_long(listing_) || settings_.is_watched;
  if (!is_deep || !written_.can_be_measured(target)) return {};
  const LocalTally tally = written_.measure(target);
  if (settings_.is_counted) {
    campaign_.counts().count_local(tally, fmt::format("{} in {}", settings_.label, target.label()),
                                   settings_.call_site, 1);
  }
  for (Exempted use : tally.exempted()) {
    // The comparison at the ends has judged what this leaves out, but cannot clear what differs.
    if (use.why != Exemption::no_reference) {
      use.message = fmt::format("{}: {}", name_of(use.why), use.message);
      use.why = Exemption::unchecked;
    }
    verdict.exempted.push_back(use);
  }
  Triaged triaged;
  for (const LocalMismatch& mismatch : tally.mismatches()) {
    const Finding finding = written_.finding_for(mismatch, target, settings_.call_site);
    const Triaged own = campaign_.triage().settle(workers_, finding);
    look_for_workaround(own.ids, finding);
    triaged.add(own);
    is_in_a_repro_ = true;
  }
  return triaged;
}

// The case's owner is to hear of any wrong layout that other inputs would meet, and of any bug in
// code of their own.
Triaged CaseChecker::check_variations(const Target& target) {
  const bool has_own_code = has_custom_call() || target.pipeline->code.is_users;
  const Pipeline& pipeline = *target.pipeline;
  const bool is_quick = pipeline.exposes_nodes() ||
                        (pipeline.is_compiler() && pipeline.effort.cost != Cost::expensive);
  const bool is_worth_it =
      !pipeline.role.has_values || pipeline.code.is_users || (has_own_code && is_quick);
  Triaged triaged;
  if (!is_worth_it || target.dynamic) return triaged;
  for (const Program& program : imported_.variations) {
    Verdict verdict = judge(workers_, program, target);
    drop_hits(verdict, target, Exemption::imported_form, [&](const Hit& hit) {
      const bool is_own = hit.cause.op ? is_custom({.op = *hit.cause.op}) : has_own_code;
      return !is_own && !is_metadata(hit.cause.kind);
    });
    triaged.add(triage(verdict, target));
  }
  return triaged;
}

Triaged CaseChecker::triage(Verdict verdict, const Target& target) {
  const auto is_unobserved = [&](const Hit& hit) {
    return file_.traits.is_model && hit.is_at_inner_result;
  };
  for (const Hit& hit : verdict.hits) {
    if (is_unobserved(hit)) inner_ops_.insert(hit.cause.op.value());
  }
  drop_hits(verdict, target, Exemption::unobserved, is_unobserved);
  return campaign_.triage().settle(workers_, verdict);
}

void CaseChecker::drop_hits(Verdict& verdict, const Target& target, Exemption why,
                            const std::function<bool(const Hit&)>& is_dropped) {
  for (const Hit& hit : verdict.hits) {
    if (is_dropped(hit))
      campaign_.counts().count_exempted({why, "", id_of(hit.cause)}, target, hit.program,
                                        settings_.label);
  }
  std::erase_if(verdict.hits, is_dropped);
}

// A wrong layout in some decomposition is no reason for wrong values at the end.
bool CaseChecker::explains(const std::set<std::string>& ids, const Finding& as_written) {
  if (as_written.cause.kind != Kind::value || !as_written.target.pipeline->exposes_nodes())
    return !ids.empty();
  return std::ranges::any_of(
      ids, [&](const std::string& id) { return campaign_.ledger().bugs[id].kind == Kind::value; });
}

Triaged CaseChecker::report_as_written(Outcome& written) {
  Triaged triaged;
  const Finding& finding = written.finding.value();
  const auto report = [&](const Finding& found) {
    triaged.add(campaign_.triage().settle(workers_, found));
  };
  const auto operands =
      std::filesystem::absolute(campaign_.ledger().folder.path() / "unconfirmed" / "operands");
  std::ranges::for_each(written_.steps_on_own_values(finding, inner_ops_, operands), report);
  std::filesystem::remove_all(operands);
  if (!triaged.ids.empty()) return triaged;
  // Every step has been judged, and only the backward of such an operator reads what is wrong.
  if (finding.target.pipeline->role.exposure == Exposure::steps &&
      finding.phase == Phase::backward && !inner_ops_.empty()) {
    written.verdict.exempted.push_back(exempted(Exemption::unobserved, finding.evidence));
    written.finding.reset();
    return triaged;
  }
  is_in_a_repro_ = true;
  const Finding located = written_.located(written);
  written.finding->origin = located.origin;
  const auto settle = [&](Finding shown) {
    // An operator that Dynamo has only passed on is a bystander.
    if (shown.first_backend != nullptr && shown.first_backend->kin.earlier_backends.empty())
      shown.cause.op.reset();
    if (!shown.cause.op) shown.title = title_of(shown, settings_.name + " as written");
    return campaign_.triage().settle(workers_, shown, located.cause);
  };
  // A watched call's file is ours, and only loads the user's code.
  if (const auto smaller = settings_.is_watched ? std::nullopt : minimiser_.minimised(located))
    triaged = settle(*smaller);
  return triaged.ids.empty() ? settle(located) : triaged;
}

// A witness shows what a wrong layout could do. A model's owner is told what it does do.
void CaseChecker::rank_by_harm(const std::set<std::string>& ids, const Outcome& written) {
  for (const std::string& id : file_.traits.is_model ? ids : std::set<std::string>()) {
    if (!is_metadata(campaign_.ledger().bugs[id].kind) || harmful_.contains(id)) continue;
    if (written.shows_harm()) harmful_.insert(id);
    campaign_.ledger().folder.amend(id, [&](Record& record) {
      Record::Details& what = record.what;
      what.severity = written.shows_harm() ? written.finding->severity() : Severity::metadata;
      if (written.shows_harm()) what.reach = std::min(what.reach.value(), written.finding->reach());
    });
  }
}

void CaseChecker::look_for_workaround(const std::set<std::string>& ids, const Finding& as_written) {
  for (const std::string& id : ids) {
    const std::optional<Record> record = campaign_.ledger().folder.record_of(id);
    if (!record || record->what.workaround || !worked_around_.insert(id).second) continue;
    const Record::Details* what = &record->what;
    const auto is_arranged = [](const NamedLayout& x) {
      return class_of(x.geometry) != LayoutClass::contiguous;
    };
    const bool rests_on_layout = is_metadata(campaign_.ledger().bugs[id].kind) || what->caveat ||
                                 std::ranges::any_of(what->inputs, is_arranged);
    const Pipeline& pipeline = *as_written.target.pipeline;
    const bool is_inductors = pipeline.takes_options() &&
                              what->first_backend == pipeline.code.backend &&
                              what->pipeline == pipeline.name;
    OptionalText words =
        written_.workaround(as_written, what->source, rests_on_layout, is_inductors);
    // Where the guilty statement has no way round it, the first line that is wrong may have one.
    if (!words && as_written.origin && what->source &&
        as_written.origin->line != what->source->line)
      words = written_.workaround(as_written, as_written.origin, false, false);
    campaign_.ledger().folder.amend(id, [&](Record& x) { x.what.workaround = words; });
  }
}

void CaseChecker::record(const Target& target, const Verdict& overall, const Triaged& triaged) {
  campaign_.counts().count_case(listing_, overall, target, settings_.label, triaged.ids,
                                triaged.has_unconfirmed);
  if (overall.is_compared() && !std::exchange(is_valid_, true))
    campaign_.counts().count_valid(listing_);
}

}  // namespace stridefuzz
