#include "oracle/repro/repro.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "oracle/repro/harness.h"
#include "program/operators.h"
#include "program/python.h"

namespace stridefuzz {
namespace {

std::string indented(const std::string& lines, size_t levels = 1) {
  const std::string indent(4 * levels, ' ');
  std::string text = indent + boost::replace_all_copy(lines, "\n", "\n" + indent);
  text.resize(text.size() - indent.size());
  return text;
}

// No gradient and a gradient of zeros mean the same.
bool may_lack_gradient(const Mismatch& evidence) {
  return evidence.kind == Kind::value && evidence.phase == Phase::backward &&
         (evidence.eager == "0" || evidence.traced == "0");
}

// In a case as it is written, their gradients are numbered after those of its inputs.
bool is_at_parameter(const Finding& finding) {
  const std::optional<Site>& site = finding.evidence.site;
  return !finding.case_source.empty() && finding.phase == Phase::backward &&
         (site ? site->index >= finding.program.inputs.size()
               : std::ranges::none_of(finding.program.inputs, &Input::requires_grad));
}

std::string backward_lines(const Finding& finding) {
  const Program& program = finding.program;
  const Mismatch& evidence = finding.evidence;
  std::vector<std::string> leaves;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    if (program.inputs[i].requires_grad) leaves.push_back(fmt::format("inputs[{}]", i));
  }
  std::string sources = leaves.size() == program.inputs.size()
                            ? "inputs"
                            : fmt::format("[{}]", fmt::join(leaves, ", "));
  const bool may_be_unused =
      leaves.size() > 1 || is_at_parameter(finding) || may_lack_gradient(evidence);
  std::string roots = "y";
  std::string tangents = program.outputs.size() == 1 ? "make_tangents(y)" : "make_tangents(*y)";
  std::string lines;
  if (!std::ranges::all_of(program.outputs, [](auto& out) { return out.tangent.has_value(); })) {
    lines = "roots, tangents = zip(*[p for p in zip(y, make_tangents(*y)) if p[1] is not None])\n";
    roots = "roots";
    tangents = "tangents";
  }
  if (is_at_parameter(finding)) {
    lines +=
        "modules = [m for m in globals().values() if isinstance(m, torch.nn.Module)]\n"
        "parameters = [p for p in torch.nn.ModuleList(modules).parameters() if p.requires_grad]\n";
    sources = "parameters";
  }
  return lines + fmt::format("grads = torch.autograd.grad({}, {}, {}{})\n", roots, sources,
                             tangents, may_be_unused ? ", allow_unused=True" : "");
}

std::string tensor_at(Site site, const Program& program) {
  if (site.role == Role::input) return fmt::format("inputs[{}]", site.index);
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
  const size_t inputs = finding.program.inputs.size();
  if (is_at_parameter(finding)) return fmt::format("grads[{}]", evidence.site->index - inputs);
  std::string tensor = tensor_at(*evidence.site, finding.program);
  switch (evidence.kind) {
    case Kind::shape: return fmt::format("getattr({}, \"shape\", None)", tensor);
    case Kind::dtype: return tensor + ".dtype";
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
                                   finding.program));
    default:
      if (!may_lack_gradient(evidence)) return tensor;
      return fmt::format("torch.zeros_like(inputs[{1}]) if {0} is None else {0}", tensor,
                         evidence.site->index);
  }
}

std::string define_observe(const Finding& finding) {
  const bool runs_backward = finding.program.has_backward();
  std::string call = "fn(*inputs)";
  if (!finding.case_source.empty()) {
    call = "[y for y in torch.utils._pytree.tree_flatten(" + call + ")[0] if y is not None]" +
           (finding.program.outputs.size() == 1 ? "[0]" : "");
  }
  return "def observe(fn, inputs):\n" +
         indented((runs_backward || finding.evidence.site ? "y = " : "") + call + "\n" +
                  (runs_backward ? backward_lines(finding) : "") + "return " +
                  observed_expression(finding) + "\n");
}

std::string comparing_main(const Finding& finding, const Harness& harness, bool needs_copies) {
  const Mismatch& evidence = finding.evidence;
  const std::string label = finding.target.pipeline->name + ":";
  const size_t width = std::max(label.size(), std::string_view("eager:").size());
  const std::string run = evidence.kind != Kind::error
                              ? harness.run
                              : "try:\n" + indented(harness.run) +
                                    "except Exception as error:\n    traceback.print_exc()\n"
                                    "    actual = f\"raises {type(error).__name__}\"\n";
  const std::string differs =
      evidence.kind != Kind::value
          ? "actual != expected"
          : fmt::format("not torch.allclose(actual, expected, rtol=0, atol={:.2g}, equal_nan=True)",
                        evidence.tolerance);
  const std::string body = fmt::format(
      "expected = observe(program, inputs)\n{}"
      "print(\"{:<{}}\", expected)\nprint(\"{:<{}}\", actual)\nif {}:\n    sys.exit(\"{}\")\n",
      run, "eager:", width, label, width, differs, kReproVerdict);
  const std::string loop =
      (needs_copies ? "for inputs, copies in zip(make_inputs(), make_inputs()):\n"
                    : "for inputs in make_inputs():\n") +
      indented(body);
  return "if __name__ == \"__main__\":\n" +
         indented("try:\n" + indented(loop) +
                  fmt::format("except Exception:\n    traceback.print_exc()\n"
                              "    sys.exit({})  # another failure: git bisect skips this build\n",
                              kReproCannotTell));
}

// The fault ends a process, so the script watches a child.
std::string surviving_main(const Finding& finding, const Harness& harness, const Environment& env) {
  const bool is_memory = finding.evidence.signature == "memory";
  const std::string loop =
      "for inputs in make_inputs():\n" + indented(harness.run + "print(actual)\n");
  const std::string body =
      is_memory
          ? fmt::format("resource.setrlimit(resource.RLIMIT_DATA, ({0} << 20, {0} << 20))\n",
                        env.memory_limit_mb) +
                loop
          : "with contextlib.suppress(Exception):  # an error would be a fix\n" + indented(loop);
  constexpr std::chrono::seconds kImportTime{10};
  const auto patience = std::chrono::ceil<std::chrono::seconds>(
      env.timeout * finding.target.pipeline->patience + kImportTime);
  return fmt::format(
      "def run():\n{}\n\nif __name__ == \"__main__\":\n"
      "    child = multiprocessing.get_context(\"fork\").Process(target=run)\n"
      "    child.start()\n    child.join({})\n"
      "    outcome = \"hangs\" if child.is_alive() else f\"exit code {{child.exitcode}}\"\n"
      "    child.kill()\n    print(\"{}:\", outcome)\n"
      "    if outcome != \"exit code 0\":\n        sys.exit(\"{}\")\n",
      indented(body), patience.count(), finding.target.pipeline->name, kReproVerdict);
}

}  // namespace

std::string write_repro(const Finding& finding, const Environment& environment) {
  const bool ends_process = is_fatal(finding.evidence.kind);
  const Program& program = finding.program;
  const bool is_case_file = !finding.case_source.empty();
  const bool has_custom_op = std::ranges::any_of(program.calls, is_custom);
  const bool needs_copies =
      !ends_process && (is_case_file || has_custom_op ||
                        (finding.evidence.site && finding.evidence.site->role == Role::input) ||
                        std::ranges::any_of(program.calls, may_write));
  const Harness harness =
      harness_for(finding.target, finding.cause, {program.bindings.size() == 1, is_case_file},
                  needs_copies ? "copies" : "inputs");
  const std::string main = ends_process ? surviving_main(finding, harness, environment)
                                        : comparing_main(finding, harness, needs_copies);
  std::string imports;
  for (const std::string name : {"contextlib", "multiprocessing", "resource", "sys", "traceback"}) {
    if (main.find(name + ".") != std::string::npos) imports += "import " + name + "\n";
  }
  // The user's own source goes first, where a __future__ import must stand.
  const std::string preface = (is_case_file    ? finding.case_source
                               : has_custom_op ? environment.prelude
                                               : "") +
                              environment.imports;
  return fmt::format(
      "# {}.\n# Seen with PyTorch {} on {}. Exits 1 while the bug is there. ({}{})\n"
      "{}{}\nimport torch\n{}\n\n{}{}{}\n\n{}",
      finding.title, environment.torch_version, environment.device, kReproMark, kReproFormatVersion,
      preface.empty() ? "" : preface + "\n\n", imports, harness.imports,
      is_case_file ? "" : to_python(program, environment.device) + "\n\n", harness.definitions,
      define_observe(finding), main);
}

}  // namespace stridefuzz
