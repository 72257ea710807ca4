#include "oracle/finding.h"

#include <fmt/format.h>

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

// Every call that is left is needed. The views at the end only bring the fault to light, so this is
// the last other call to run: in backward, the first of the program.
std::string likeliest_culprit(const Specimen& minimised) {
  const Program& program = minimised.program;
  std::string culprit = program.calls.empty() ? "" : program.calls.back().op;
  size_t value = program.inputs.size();
  for (const Call& call : program.calls) {
    if (minimised.eager.empty()) break;
    const auto& result = minimised.eager[minimised.hit.binding].at(Role::value)[value];
    if (writes_in_place(call) || (result && result->alias == value)) {
      culprit = call.op;
      if (minimised.hit.phase == Phase::backward) break;
    }
    value += call.results.size();
  }
  return culprit;
}

}  // namespace

std::optional<Finding> make_finding(const Specimen& minimised) {
  const Hit& hit = minimised.hit;
  if (!hit.evidence) return std::nullopt;
  Finding finding{hit.cause, hit.target, hit.phase, *hit.evidence, minimised.program};
  if (finding.cause.op.empty()) finding.cause.op = likeliest_culprit(minimised);
  finding.title = fmt::format(
      "{}: {} {}{}{}", finding.cause.op.empty() ? "A program with no call" : finding.cause.op,
      hit.target.pipeline->subject, symptom_of(finding.evidence),
      hit.phase == Phase::backward ? ", in backward" : "",
      hit.target.dynamic ? ", with symbolic sizes" : "");
  if (hit.cause.context == kAfterSizeOneStride) {
    finding.title += ", once an operand has another stride on a dimension of size 1";
  }
  return finding;
}

}  // namespace stridefuzz
