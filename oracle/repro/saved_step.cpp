#include "oracle/repro/repro.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "program/python.h"

namespace stridefuzz {

Finding finding_on_saved_operands(const Run& step_run, const Mismatch& evidence,
                                  const Target& target) {
  const Step& step = *step_run.step;
  Finding finding{.cause = {.op = step.op,
                            .kind = evidence.kind,
                            .signature = evidence.signature,
                            .qualifiers = "-data"},
                  .target = target,
                  .evidence = evidence,
                  .stage = step.rule ? step.rule->stage : target.pipeline->stage,
                  .rule = step.rule ? step.rule->place : std::nullopt,
                  .condition = "on the case's own values",
                  .operands_file = step.operands_file};
  std::vector<std::string> parameters;
  for (size_t i = 0; i < step_run.eager.at(Role::input).size(); ++i) {
    parameters.push_back(fmt::format("x{}", i));
  }
  finding.program.inputs.resize(parameters.size());
  finding.program.calls = {{.op = step.op}};
  // A case's results are numbered without those that are None.
  const auto& results = step_run.eager.at(Role::output);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    if (evidence.site == Site{Role::output, i}) {
      finding.evidence.site->index = finding.program.outputs.size();
    }
    finding.program.outputs.emplace_back();
  }
  finding.case_source = fmt::format(
      "from pathlib import Path\n\n\ndef program({}):\n    return {}({})\n\n\n"
      "def make_inputs():\n    return [torch.load(Path(__file__).with_name(\"{}\"))]\n",
      fmt::join(parameters, ", "), python_op(step.op), step.arguments, kOperandsFileName);
  finding.title = title_of(finding, step.op);
  return finding;
}

}  // namespace stridefuzz
