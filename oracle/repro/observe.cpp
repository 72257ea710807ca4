#include "oracle/repro/observe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace stridefuzz {
namespace {

// No gradient and a gradient of zeros mean the same.
bool may_lack_gradient(const Mismatch& evidence) {
  return evidence.kind == Kind::value && evidence.phase == Phase::backward &&
         (evidence.eager == "0" || evidence.traced == "0");
}

// In a case as it is written, their gradients are numbered after those of its inputs.
bool is_at_parameter(const Finding& finding) {
  const std::optional<Site>& site = finding.evidence.site;
  return finding.subject.is_case() && finding.phase == Phase::backward &&
         (site ? site->index >= finding.subject.outline().inputs.size()
               : std::ranges::none_of(finding.subject.outline().inputs, &Input::requires_grad));
}

// The tensors whose gradients are asked for.
std::vector<std::string> leaves_of(const Program& program) {
  std::vector<std::string> leaves;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    if (program.inputs[i].requires_grad) leaves.push_back(fmt::format("inputs[{}]", i));
  }
  return leaves;
}

std::string tensor_at(Site site, const Program& program) {
  if (site.role == Role::input) return fmt::format("inputs[{}]", site.index);
  if (site.role == Role::state)
    return fmt::format("stridefuzz_harness.state(inputs)[{}]", site.index);
  if (site.role == Role::output) {
    return program.outputs.size() == 1 ? "y" : fmt::format("y[{}]", site.index);
  }
  const auto end = program.inputs.begin() + static_cast<ptrdiff_t>(site.index);
  return fmt::format("grads[{}]",
                     std::ranges::count(program.inputs.begin(), end, true, &Input::requires_grad));
}

std::string observed_expression(const Finding& finding) {
  const Mismatch& evidence = finding.evidence;
  if (!evidence.site) return "\"runs\"";
  if (evidence.kind == Kind::structure) return "y";
  const size_t inputs = finding.subject.outline().inputs.size();
  if (is_at_parameter(finding)) return fmt::format("grads[{}]", evidence.site->index - inputs);
  std::string tensor = tensor_at(*evidence.site, finding.subject.outline());
  switch (evidence.kind) {
    case Kind::shape: return fmt::format("getattr({}, \"shape\", None)", tensor);
    case Kind::dtype: return tensor + ".dtype";
    case Kind::device: return tensor + ".device";
    case Kind::requires_grad: return tensor + ".requires_grad";
    case Kind::offset: return tensor + ".storage_offset()";
    case Kind::stride:
      if (std::ranges::count(evidence.eager_layout.sizes, 1) == 0) return tensor + ".stride()";
      return fmt::format(
          "[s for n, s in zip({0}.shape, {0}.stride()) if n > 1]  # size 1: any stride will do",
          tensor);
    case Kind::alias:
      return fmt::format("torch._C._is_alias_of({}, {})", tensor,
                         tensor_at(evidence.other_alias < inputs
                                       ? Site{Role::input, evidence.other_alias}
                                       : Site{Role::output, evidence.other_alias - inputs},
                                   finding.subject.outline()));
    default:
      // The next run starts by putting the state back.
      if (evidence.site->role == Role::state)
        return fmt::format("stridefuzz_harness.value_of({}, inputs)", evidence.site->index);
      if (!may_lack_gradient(evidence)) return tensor;
      return fmt::format("torch.zeros_like(inputs[{1}]) if {0} is None else {0}", tensor,
                         evidence.site->index);
  }
}

}  // namespace

Holes holes_of_observe(const Finding& finding) {
  const Program& program = finding.subject.outline();
  const std::vector<std::string> leaves = leaves_of(program);
  const bool at_parameter = is_at_parameter(finding) && program.has_backward();
  const bool may_be_unused =
      leaves.size() > 1 || at_parameter || may_lack_gradient(finding.evidence);
  const LocalMismatch local = finding.local.value_or(LocalMismatch());
  const bool is_by_bias = local.verdict.is_by_bias;
  return {{"is_local", finding.local.has_value()},
          {"place", fmt::format("({}, {}, {})", dump(local.phase), dump(local.measure.level),
                                dump(local.measure.name))},
          {"metric", is_by_bias ? R"("bias")" : R"("error")"},
          {"its_noise", is_by_bias ? R"("bias_noise")" : R"("noise")"},
          {"most", fmt::format("{:.2g}", local.verdict.tolerance)},
          {"is_case_file", finding.subject.is_case()},
          {"has_harness", finding.subject.use().has_harness},
          {"shows_structure", finding.evidence.kind == Kind::structure},
          {"one_output", program.outputs.size() == 1},
          {"uses_result", program.has_backward() || finding.evidence.site},
          {"backward", program.has_backward()},
          {"all_have_tangents",
           std::ranges::all_of(program.outputs, [](auto& y) { return y.tangent.has_value(); })},
          {"seeds_tangents", finding.subject.is_case() && program.has_backward()},
          {"sources", at_parameter ? "stridefuzz_harness.parameters"
                      : leaves.size() == program.inputs.size()
                          ? "inputs"
                          : fmt::format("[{}]", fmt::join(leaves, ", "))},
          {"tangents", program.outputs.size() == 1 ? "make_tangents(y)" : "make_tangents(*y)"},
          {"grad_options", may_be_unused ? "allow_unused=True" : ""},
          {"observed", observed_expression(finding)}};
}

}  // namespace stridefuzz
