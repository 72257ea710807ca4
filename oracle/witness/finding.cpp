#include "oracle/witness/finding.h"

#include <fmt/format.h>

#include "oracle/reduce/culprit.h"

namespace stridefuzz {
namespace {

std::string_view symptom_of(const Mismatch& evidence) {
  switch (evidence.kind) {
    case Kind::crash: return evidence.signature == "memory" ? "exhausts memory" : "crashes";
    case Kind::hang: return "hangs";
    case Kind::error: return "raises an error where eager runs";
    case Kind::escape: return "bakes a real tensor into its graph";
    case Kind::shape: return "gives other sizes than eager";
    case Kind::dtype: return "gives another dtype than eager";
    case Kind::value: return "gives other values than eager";
    case Kind::alias: return "gives other aliasing than eager";
    case Kind::stride: return "gives other strides than eager";
    case Kind::offset: return "gives another storage offset than eager";
  }
  throw std::logic_error("unknown kind of mismatch");
}

}  // namespace

std::string_view name_of(Severity severity) {
  constexpr std::array kNames{"crash", "wrong values", "error", "caveat", "metadata"};
  return kNames.at(static_cast<size_t>(severity));
}

Severity Finding::severity() const {
  if (is_fatal(cause.kind)) return Severity::crash;
  if (rests_on_caveat()) return Severity::caveat;
  const Kind harm = witness && is_metadata(cause.kind) ? witness->evidence.kind : cause.kind;
  if (is_metadata(harm)) return Severity::metadata;
  return harm == Kind::error ? Severity::error : Severity::wrong_values;
}

Finding Finding::as_witnessed() const {
  Finding shown{cause, witness->target, witness->evidence.phase, witness->evidence,
                witness->program};
  shown.title =
      fmt::format("{}, on {}", title_of(shown, cause.op.empty() ? id() : cause.op), witness->words);
  if (witness->is_caveat) {
    shown.title +=
        ".\n# PyTorch documents that as a caveat, but here it comes from a wrong prediction";
  }
  return shown;
}

std::string title_of(const Finding& finding, std::string_view culprit) {
  return fmt::format("{}: {} {}{}{}{}", culprit, finding.target.pipeline->subject,
                     symptom_of(finding.evidence),
                     finding.phase == Phase::backward ? ", in backward" : "",
                     finding.target.dynamic ? ", with symbolic sizes" : "",
                     finding.cause.context == kAfterSizeOneStride
                         ? ", once an operand has another stride on a dimension of size 1"
                         : "");
}

std::optional<Finding> make_finding(const Specimen& minimised) {
  const Hit& hit = minimised.hit;
  if (!hit.evidence) return std::nullopt;
  Finding finding{settled_cause(minimised), hit.target, hit.phase, *hit.evidence,
                  minimised.program};
  finding.title =
      title_of(finding, finding.cause.op.empty() ? "No one operator" : finding.cause.op);
  finding.caveat = is_caveat(minimised);
  finding.stage = hit.rule ? hit.rule->stage : hit.target.pipeline->stage;
  if (hit.rule) finding.rule = hit.rule->place;
  return finding;
}

}  // namespace stridefuzz
