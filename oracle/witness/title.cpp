#include <fmt/format.h>
#include <fmt/ranges.h>

#include "oracle/witness/finding.h"
#include "pipelines/arbiters.h"
#include "program/operators.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

constexpr size_t kMostOperatorsNamed = 3;

std::string users_name_of(const std::string& op) {
  if (is_custom({.op = op})) return op;
  return short_name(op) + (has_trait(op, OpTrait::has_out) ? " with out=" : "");
}

std::string what_is_seen(const Mismatch& evidence, bool is_eager_wrong) {
  const bool is_backward = evidence.phase == Phase::backward;
  const std::string when = is_backward ? " in backward" : "";
  if (evidence.is_out_of_memory) return "exhausts memory" + when;
  switch (evidence.kind) {
    case Kind::value:
      if (evidence.site && evidence.site->role == Role::input)
        return "leaves wrong values in a tensor that is written to";
      if (evidence.is_nan && !is_eager_wrong)
        return is_backward ? "gives NaN in a gradient" : "gives NaN where eager gives a number";
      return is_backward ? "gives a wrong gradient" : "gives wrong values";
    case Kind::error:
      if (evidence.signature.error_type.empty()) break;
      return fmt::format("raises {}{} where eager runs", evidence.signature.error_type, when);
    default: break;
  }
  return std::string(info_of(evidence.kind)->symptom) + when;
}

// Here the pipeline is the yardstick, and eager is wrong.
std::string fault_of_eager(const Mismatch& evidence, const Target& yardstick) {
  if (yardstick == by_finite_differences())
    return "eager mode gives a gradient that disagrees with finite differences";
  return fmt::format("eager mode {} if an operand is not contiguous",
                     evidence.kind == Kind::accepts ? "raises an error"
                     : evidence.kind == Kind::value && evidence.phase == Phase::forward
                         ? "gives wrong values"
                         : what_is_seen(evidence, /*is_eager_wrong=*/true));
}

std::string sentence_for(const Mismatch& evidence, const Target& target, const Program& program,
                         const ScriptForm& form) {
  const Pipeline& pipeline = *target.pipeline;
  if (!is_fatal(evidence.kind) && !pipeline.words.complaint.empty())
    return pipeline.words.complaint;
  if (pipeline.role.checks_eager && is_silent(evidence.kind))
    return fault_of_eager(evidence, target);
  if (is_arbiter(target)) return fault_of_eager(evidence, target);
  const CompilerOptions options = of_pytorch(program.options);
  return fmt::format(
      "{} {}{}{}", pipeline.words.subject, what_is_seen(evidence, /*is_eager_wrong=*/false),
      !target.dynamic            ? ""
      : form.compiles_by_default ? ", once a size has changed"
                                 : ", with dynamic shapes",
      options.empty() || !pipeline.takes_options() ? "" : ", with " + to_text(options));
}

}  // namespace

std::string culprit_of(const Finding& finding) {
  // No one of a pattern's operators is more to blame than the others.
  if (const auto& step = finding.cause.pass; step && step->kind == CompilerStep::Kind::pattern)
    return "Inductor's " + step->name;
  if (finding.cause.op) return users_name_of(*finding.cause.op);
  std::vector<std::string> names;
  for (const Call& call : finding.subject.outline().calls) {
    if (std::ranges::count(names, short_name(call.op)) == 0) names.push_back(short_name(call.op));
  }
  if (names.empty() || names.size() > kMostOperatorsNamed) return "No one operator";
  return fmt::format("{}{}", fmt::join(names, ", "),
                     has_shared_inputs(finding.subject.outline()) ? " on shared memory" : "");
}

std::string title_of(const Finding& finding, std::string_view culprit) {
  Mismatch evidence = finding.evidence;
  evidence.phase = finding.phase;
  return fmt::format(
      "{}: {}{}", culprit,
      sentence_for(evidence, finding.target, finding.subject.outline(), finding.form),
      std::holds_alternative<AfterSizeOneStride>(finding.cause.context)
          ? ", once an operand has another stride on a dimension of size 1"
          : "");
}

std::string title_with_witness(const Finding& finding) {
  const Witness& witness = finding.witness.value();
  std::string title = finding.title.substr(0, finding.title.find(": ")) + ": ";
  if (is_metadata(finding.cause.kind)) {
    const bool raises = witness.evidence.kind == Kind::error;
    title +=
        fmt::format("{} {} on {}, since {} {}", witness.target.pipeline->words.subject,
                    raises ? "fails" : what_is_seen(witness.evidence, /*is_eager_wrong=*/false),
                    witness.words.substr(0, witness.words.find(',')),
                    finding.target.pipeline->words.subject, info_of(finding.cause.kind)->symptom);
  } else {
    title += sentence_for(witness.evidence, witness.target, witness.program, witness.form);
  }
  if (witness.is_caveat) title += " (a caveat, which code is not to rely on)";
  return title + (finding.is_simulated ? " (simulated)" : "");
}

}  // namespace stridefuzz
