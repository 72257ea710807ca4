#include "oracle/repro/repro.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "oracle/blame/steps.h"
#include "oracle/repro/sources.h"
#include "program/python.h"
#include "program/python_template.h"

namespace stridefuzz {

Finding finding_on_saved_operands(const Run& step_run, const Mismatch& evidence,
                                  const Target& target) {
  const Step& step = *step_run.step;
  const Rule rule = rule_of(step, target).value_or(GuiltyRule{{target.pipeline->words.stage}});
  Finding finding{.cause = {.op = step.op,
                            .kind = evidence.kind,
                            .signature = evidence.signature,
                            .needs = {Need::data}},
                  .target = target,
                  .evidence = evidence,
                  .stage = rule.stage,
                  .rule = rule.place,
                  .condition = "on the case's own values"};
  Program outline;
  std::vector<std::string> parameters;
  for (size_t i = 0; i < step_run.eager.at(Role::input).size(); ++i) {
    parameters.push_back(fmt::format("x{}", i));
  }
  outline.inputs.resize(parameters.size());
  outline.calls = {{.op = step.op}};
  // A case's results are numbered without those that are None.
  const auto& results = step_run.eager.at(Role::output);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    if (evidence.site == Site{Role::output, i}) {
      finding.evidence.site->index = outline.outputs.size();
    }
    outline.outputs.emplace_back();
  }
  const auto [imports, body] = fill_template(
      embedded::saved_step_py, {{"parameters", fmt::format("[{}]", fmt::join(parameters, ", "))},
                                {"call", fmt::format("{}({})", python_op(step.op), step.arguments)},
                                {"operands_file", fmt::format("\"{}\"", kOperandsFileName)}});
  finding.subject =
      Subject(Case{.source = fmt::format("{}\n\n\n{}", fmt::join(imports, "\n"), body),
                   .outline = std::move(outline),
                   .operands_file = step.operands_file});
  finding.title = title_of(finding, step.op);
  return finding;
}

}  // namespace stridefuzz
