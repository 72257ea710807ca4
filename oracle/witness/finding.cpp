#include "oracle/witness/finding.h"

#include <fmt/format.h>

#include <algorithm>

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

}  // namespace

std::string to_text(const Origin& origin) {
  return fmt::format("{}:{}{}", origin.file, origin.line,
                     origin.module.value_or("").empty() ? "" : ", in module " + *origin.module);
}

ptrdiff_t rank_of(Severity severity) {
  constexpr std::array kOrder{Severity::crash,  Severity::wrong_values, Severity::error,
                              Severity::caveat, Severity::metadata,     Severity::missing_check};
  return std::ranges::find(kOrder, severity) - kOrder.begin();
}

Severity Finding::severity() const {
  if (is_fatal(cause.kind)) return Severity::crash;
  if (cause.kind == Kind::accepts) return Severity::missing_check;
  if (rests_on_caveat()) return Severity::caveat;
  const Kind harm = witness && is_metadata(cause.kind) ? witness->evidence.kind : cause.kind;
  if (is_metadata(harm)) return Severity::metadata;
  return harm == Kind::error ? Severity::error : Severity::wrong_values;
}

Finding Finding::as_witnessed() const {
  Finding shown{
      cause, witness->target, witness->evidence.phase, witness->evidence, witness->program, id};
  shown.needs_prelude = needs_prelude;
  shown.title = fmt::format("{}, on {}", title_of(shown, cause.op.value_or(id)), witness->words);
  if (witness->is_caveat) {
    shown.title +=
        ".\n# PyTorch documents that as a caveat, but here it comes from a wrong prediction";
  }
  return shown;
}

std::string title_of(const Finding& finding, std::string_view culprit) {
  const std::string& complaint = finding.target.pipeline->complaint;
  if (!complaint.empty() && !is_fatal(finding.evidence.kind))
    return fmt::format("{}: {}", culprit, complaint);
  return fmt::format("{}: {} {}{}{}{}", culprit, finding.target.pipeline->subject,
                     finding.evidence.signature.is_out_of_memory
                         ? "exhausts memory"
                         : info_of(finding.evidence.kind)->symptom,
                     finding.phase == Phase::backward ? ", in backward" : "",
                     finding.target.dynamic ? ", with symbolic sizes" : "",
                     std::holds_alternative<AfterSizeOneStride>(finding.cause.context)
                         ? ", once an operand has another stride on a dimension of size 1"
                         : "");
}

std::optional<Finding> make_finding(const Hit& hit) {
  if (!hit.evidence) return std::nullopt;
  Finding finding{settled_cause(hit), hit.target, hit.phase, *hit.evidence, hit.program};
  finding.program.options = options_needed_by(hit);
  finding.id = id_of(finding.cause);
  finding.minimising = hit.minimising;
  finding.title = title_of(finding, finding.cause.op.value_or("No one operator"));
  finding.caveat = is_caveat(hit);
  finding.stage = hit.rule ? hit.rule->stage : hit.target.pipeline->stage;
  if (hit.rule) finding.rule = hit.rule->place;
  finding.origin = origin_of(hit, finding.cause);
  return finding;
}

}  // namespace stridefuzz
