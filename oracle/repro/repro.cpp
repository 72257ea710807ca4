#include "oracle/repro/repro.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "oracle/repro/prerequisites.h"
#include "oracle/repro/sources.h"
#include "pipelines/source.h"
#include "program/operators.h"
#include "program/python.h"
#include "program/text.h"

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

Holes holes_of_main(const Finding& finding, const Environment& environment, bool needs_copies) {
  constexpr std::chrono::seconds kImportTime{10};
  const Mismatch& evidence = finding.evidence;
  const Pipeline& pipeline = *finding.target.pipeline;
  const auto label = [&](const Pipeline& side) {
    const size_t width = std::max(pipeline.name.size(), Target::eager().pipeline->name.size()) + 1;
    return fmt::format("\"{:<{}}\"", side.name + ":", width);
  };
  const auto timeout = std::chrono::ceil<std::chrono::seconds>(
      environment.timeout * pipeline.effort.timeout_factor + kImportTime);
  return {{"raises", evidence.kind == Kind::error},
          {"accepts", evidence.kind == Kind::accepts},
          {"wrong_values", evidence.kind == Kind::value},
          {"is_integer", evidence.tolerance == 0},
          {"has_baseline", finding.form.has_default_tolerances},
          {"compiler_raises", evidence.kind == Kind::error && pipeline.is_compiler()},
          {"is_simulated", pipeline.is_simulated_on(environment.device)},
          {"on_gpu", is_cuda(environment.device)},
          {"ends_process", is_fatal(evidence.kind)},
          {"exhausts_memory", evidence.signature.is_out_of_memory},
          {"variables", needs_copies ? "inputs, copies" : "inputs"},
          {"bindings", needs_copies ? "zip(make_inputs(), make_inputs())" : "make_inputs()"},
          {"tolerance", fmt::format("rtol={:.2g}, atol={:.2g}, equal_nan=True",
                                    evidence.relative_tolerance, evidence.tolerance)},
          {"eager_label", label(*Target::eager().pipeline)},
          {"label", label(pipeline)},
          {"verdict", fmt::format("\"{}\"", kReproVerdict)},
          {"cannot_tell", std::to_string(kReproCannotTell)},
          {"own_package", dump(environment.own_package)},
          {"memory_mb", std::to_string(environment.memory_limit_mb)},
          {"timeout", std::to_string(timeout.count())}};
}

// Without its heading.
std::string write_script(const Finding& finding, const Environment& environment, bool is_test) {
  if (finding.subject.is_scenario()) return write_scenario_script(finding, environment);
  const Program& program = finding.subject.outline();
  const bool is_case_file = finding.subject.is_case();
  const bool has_custom_op = std::ranges::any_of(program.calls, is_custom);
  const bool needs_copies =
      !is_fatal(finding.evidence.kind) &&
      (is_case_file || has_custom_op ||
       (finding.evidence.site && finding.evidence.site->role == Role::input) ||
       std::ranges::any_of(program.calls, may_write));
  const bool is_by_default = finding.form.compiles_by_default && !is_case_file;
  SourceOptions options = source_options_for(program);
  options.is_case_file = is_case_file;
  options.one_binding = options.one_binding || is_by_default;
  options.is_seeded = options.is_seeded || finding.subject.use().is_random;
  if (is_case_file) {
    options.freezes = finding.subject.use().freezes;
    options.weights.clear();
  }
  options.keeps_state = finding.subject.use().changes_only_buffers;
  options.keywords = finding.subject.use().keywords;
  // A crash is known only by the program's call, which may reach the guilty step indirectly.
  options.op = finding.cause.is_in_rule() ? finding.cause.op.value_or("") : "";
  options.inputs = needs_copies ? "copies" : "inputs";
  options.device = tensor_device(environment.device);
  auto [pipeline, run] = source_for_repro(
      {finding.target.pipeline, finding.target.dynamic && !is_by_default}, options);
  Holes holes = holes_of_observe(finding);
  holes.merge(holes_of_main(finding, environment, needs_copies));
  holes["run_pipeline"] = run;
  holes["is_test"] = is_test;
  // The user's own source goes first, where a __future__ import must stand.
  const std::string preface = (is_case_file ? finding.subject.as_case().source
                               : has_custom_op || finding.needs_prelude ? environment.prelude
                                                                        : "") +
                              environment.imports;
  // That source may start CUDA, after which a process cannot fork.
  holes["start_method"] =
      is_cuda(environment.device) && !preface.empty() ? R"("spawn")" : R"("fork")";
  PythonSource script = fill_template(embedded::script_py, holes);
  script.imports.merge(pipeline.imports);
  std::string definitions =
      is_case_file ? "" : to_python(program, options.device, finding.form.public_calls) + "\n\n";
  // The program's own imports join the others.
  while (definitions.starts_with("import ") || definitions.starts_with("from ")) {
    script.imports.insert(definitions.substr(0, definitions.find('\n')));
    definitions.erase(0, definitions.find_first_not_of('\n', definitions.find('\n')));
  }
  return fmt::format("{}{}\n\n{}{}{}", preface.empty() ? "" : preface + "\n\n",
                     import_lines(script.imports), definitions, pipeline.body, script.body);
}

// Running a user's whole command again is for the user to decide.
std::string write_notice(const Finding& finding) {
  return fmt::format(
      "import sys\n\nprint({})\nsys.exit({})\n",
      dump(fmt::format("This showed in step {} of a watched command, and in no saved call. To see "
                       "whether it is still there, run that command under stridefuzz watch again.",
                       finding.local.value().step)),
      kReproCannotTell);
}

}  // namespace

std::string import_lines(std::set<std::string> imports) {
  imports.erase("import torch");
  std::string standard;
  std::string own = "import torch\n";
  for (const std::string& line : imports)
    (line.starts_with("from torch") || line.starts_with("import torch.") ? own : standard) +=
        line + "\n";
  return standard + "\n" + own;
}

std::string write_repro(const Finding& finding, const Environment& environment) {
  const std::string requirements = to_text(beyond_repro(prerequisites_of(finding, environment)));
  return fmt::format("# {}.\n{}{} on {}. Exits 1 while the bug is there. ({}{}{}{}\n{}{}",
                     finding.title, kReproSeenMark, environment.torch_version,
                     finding.target.pipeline->is_simulated_on(environment.device)
                         ? "a simulated GPU"
                         : environment.device,
                     kReproMark, kReproFormatVersion, kReproIdMark, finding.id,
                     requirements.empty() ? "" : "# " + requirements + "\n",
                     finding.is_only_seen ? write_notice(finding)
                                          : write_script(finding, environment, /*is_test=*/false));
}

std::string write_regression_test(const Finding& finding, const Environment& environment) {
  return fmt::format("# Owner(s): [\"oncall: pt2\"]\n# It used to be that: {}.\n{}", finding.title,
                     write_script(finding, environment, /*is_test=*/true));
}

std::optional<std::string> write_cuda_repro(const Finding& finding, Environment environment) {
  if (!finding.target.pipeline->is_simulated_on(environment.device) || finding.subject.is_case())
    return std::nullopt;
  environment.device = "cuda";
  CompilerOptions needed = owned_by({OptionOwner::simulator}, finding.subject.outline().options);
  needed.erase(kSimulatesEarly);
  return write_repro(finding, environment) +
         (needed.empty()
              ? ""
              : fmt::format(
                    "# The simulation needed {}, so a GPU may need larger tensors, or luck.\n",
                    to_text(needed)));
}

}  // namespace stridefuzz
