#include "oracle/witness/finding.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracle/reduce/minimise.h"

namespace stridefuzz {
namespace {

// Of the blamed call. A backward's step has none, so there it is the first call that is left.
std::optional<Origin> origin_of(const Hit& hit, const Cause& cause) {
  std::vector<Call> calls = hit.program.calls;
  if (hit.call) calls = {calls.at(*hit.call)};
  std::erase_if(calls, [](const Call& x) { return !x.provenance.origin; });
  if (calls.empty()) return std::nullopt;
  const auto blamed = std::ranges::find(calls, cause.op, &Call::op);
  return *(blamed == calls.end() ? calls.front() : *blamed).provenance.origin;
}

// Of one script that does harm.
Reach reach_of(const Program& program, const Target& target, const ScriptForm& form) {
  const Pipeline& pipeline = *target.pipeline;
  if (!form.is_public || pipeline.is_in_engine()) return Reach::internal;
  if (target.is_eager() || pipeline.role.checks_eager) return Reach::eager;
  if (pipeline.exposes_nodes()) return Reach::internal;
  if (!pipeline.takes_options()) return Reach::other_backend;
  const bool needs_setting =
      !of_pytorch(program.options).empty() || has_mark(program, &Marks::captured) ||
      has_mark(program, &Marks::seeded) || (target.dynamic && !form.compiles_by_default);
  return needs_setting ? Reach::option : Reach::default_compile;
}

}  // namespace

std::string to_text(const Origin& origin) {
  return fmt::format("{}:{}{}", origin.file, origin.line,
                     origin.module.value_or("").empty() ? "" : ", in module " + *origin.module);
}

ptrdiff_t rank_of(Severity severity) {
  constexpr std::array kOrder{Severity::wrong_values, Severity::crash,     Severity::error,
                              Severity::caveat,       Severity::precision, Severity::metadata,
                              Severity::missing_check};
  return std::ranges::find(kOrder, severity) - kOrder.begin();
}

Severity Finding::severity() const {
  if (is_fatal(cause.kind)) return Severity::crash;
  if (cause.kind == Kind::accepts) return Severity::missing_check;
  if (rests_on_caveat()) return Severity::caveat;
  if (evidence.is_slight) return Severity::precision;
  const Kind harm = witness && is_metadata(cause.kind) ? witness->evidence.kind : cause.kind;
  if (is_metadata(harm)) return Severity::metadata;
  return harm == Kind::error ? Severity::error : Severity::wrong_values;
}

Reach Finding::reach() const {
  if (subject.is_scenario() && subject.as_case().needs_setting) return Reach::option;
  if (subject.is_scenario())
    return subject.as_case().shows_by_default ? Reach::default_compile : Reach::other_backend;
  const bool does_harm = !is_metadata(cause.kind) && cause.kind != Kind::accepts;
  const Reach own = does_harm ? reach_of(subject.outline(), target, form) : Reach::internal;
  return witness ? std::min(own, reach_of(witness->program, witness->target, witness->form)) : own;
}

Finding Finding::as_witnessed() const {
  Finding shown{
      cause, witness->target, witness->evidence.phase, witness->evidence, Subject(witness->program),
      id};
  shown.needs_prelude = needs_prelude;
  shown.form = witness->form;
  shown.title = title_with_witness(*this);
  return shown;
}

std::optional<Finding> make_finding(const Hit& hit, const Location& location) {
  if (!hit.evidence) return std::nullopt;
  Program program = hit.program;
  program.options = options_needed_by(hit);
  Finding finding{settled_cause(hit, location.step),
                  hit.target,
                  hit.phase,
                  *hit.evidence,
                  Subject(std::move(program)),
                  id_of(location, hit.cause.kind)};
  finding.location = location;
  finding.minimising = hit.minimising;
  finding.title = title_of(finding, culprit_of(finding));
  finding.caveat = is_caveat(hit);
  finding.stage = hit.rule ? hit.rule->stage : hit.target.pipeline->words.stage;
  if (hit.rule) finding.rule = hit.rule->place;
  finding.origin = origin_of(hit, finding.cause);
  return finding;
}

}  // namespace stridefuzz
