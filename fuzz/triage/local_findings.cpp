#include "fuzz/triage/local_findings.h"

#include <fmt/format.h>

namespace stridefuzz {

Finding finding_of(const LocalMismatch& mismatch, const Target& target, const std::string& name,
                   const std::optional<Origin>& call_site) {
  const Measure& measure = mismatch.measure;
  const bool has_values = measure.structures.empty();
  const Mismatch evidence{
      .kind = has_values ? Kind::value : Kind::structure,
      .phase = mismatch.phase,
      .eager = has_values ? "within " + as_percent(mismatch.verdict.tolerance)
                          : measure.structures.at(0),
      .traced = has_values ? "off by " + as_percent(measure.error) : measure.structures.at(1)};
  const std::optional<std::string> op =
      measure.ops.empty() ? std::nullopt : std::optional(measure.ops[0]);
  Finding finding{
      .cause = {op, evidence.kind, WholePipeline{target.pipeline, mismatch.phase, name}},
      .target = target,
      .phase = mismatch.phase,
      .evidence = evidence,
      .subject = Subject(Case()),
      .title = fmt::format("{}: {}{}", op.value_or(name), mismatch.words(),
                           mismatch.phase == Phase::backward ? ", in backward" : ""),
      .stage = measure.level == Level::python ? "Dynamo" : target.pipeline->words.stage,
      .origin = mismatch.origin(call_site)};
  finding.form.is_public = finding.form.compiles_by_default = true;
  finding.local = mismatch;
  return finding;
}

}  // namespace stridefuzz
