#include "oracle/direct_call.h"

#include <fmt/format.h>

#include "oracle/stand_in.h"
#include "program/text.h"

namespace stridefuzz {

std::optional<Program> direct_call(const Run& step_run) {
  const Step& step = *step_run.step;
  if (is_backward_kernel(step.op)) return std::nullopt;

  Program program;
  if (!add_operand_stand_ins(program, {step_run.eager}, step_run.eager.at(Role::input).size(),
                             observes_layout(step.op))) {
    return std::nullopt;
  }
  const auto& results = step_run.eager.at(Role::output);
  Call call{.unpacks = results.size() > 1};
  for (const auto& result : results) {
    call.results.push_back(fmt::format("v{}", call.results.size()));
    if (result) program.outputs.push_back({call.results.back()});
  }
  try {
    return parse_program(fmt::format("{}{} = {}({})\n", to_text(program), results_text(call),
                                     step.op, step.arguments));
  } catch (const ParseError&) {
    return std::nullopt;  // An argument that programs cannot spell.
  }
}

}  // namespace stridefuzz
