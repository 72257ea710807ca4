#include "oracle/finding.h"

#include <fmt/format.h>

namespace stridefuzz {
namespace {

std::string_view symptom_of(const Mismatch& evidence) {
  switch (evidence.kind) {
    case Kind::crash: return evidence.signature == "memory" ? "exhausts memory" : "crashes";
    case Kind::hang: return "hangs";
    case Kind::error: return "raises an error where eager runs";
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

std::optional<Finding> make_finding(const Specimen& minimised) {
  const Hit& hit = minimised.hit;
  if (!hit.evidence) return std::nullopt;
  Finding finding{hit.cause, hit.target, hit.phase, *hit.evidence, minimised.program};
  // Every call that is left is needed, and the last is where they go wrong.
  const std::vector<Call>& calls = finding.program.calls;
  if (finding.cause.op.empty() && !calls.empty()) finding.cause.op = calls.back().op;
  finding.title = fmt::format(
      "{}: {} {}{}{}", finding.cause.op.empty() ? "A program with no call" : finding.cause.op,
      hit.target.pipeline->subject, symptom_of(finding.evidence),
      hit.phase == Phase::backward ? ", in backward" : "",
      hit.target.dynamic ? ", with symbolic sizes" : "");
  return finding;
}

}  // namespace stridefuzz
