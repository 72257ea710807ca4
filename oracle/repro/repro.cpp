#include "oracle/repro/repro.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "oracle/repro/observe.h"
#include "oracle/repro/prerequisites.h"
#include "oracle/repro/sources.h"
#include "pipelines/source.h"
#include "program/operators.h"
#include "program/python.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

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
          {"shares_storage", has_shared_inputs(finding.subject.outline())},
          {"compiler_raises", evidence.kind == Kind::error && pipeline.is_compiler()},
          {"is_simulated", pipeline.is_simulated_on(environment.device)},
          {"on_gpu", is_cuda(environment.device)},
          {"ends_process", is_fatal(evidence.kind)},
          {"exhausts_memory", evidence.is_out_of_memory},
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
  move_imports(definitions, script.imports);
  return fmt::format("{}{}\n\n{}{}{}", preface.empty() ? "" : preface + "\n\n",
                     import_lines(script.imports), definitions, pipeline.body, script.body);
}

// Running a user's whole command again is for the user to decide.
std::string write_notice(const Finding& finding) {
  return fmt::format(
      "import sys\n\nprint({})\nsys.exit({})\n",
      dump(fmt::format("This showed in step {} of a watched command, and in no saved step. To see "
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

void move_imports(std::string& source, std::set<std::string>& imports) {
  while (source.starts_with("import ") || source.starts_with("from ")) {
    imports.insert(source.substr(0, source.find('\n')));
    source.erase(0, source.find_first_not_of('\n', source.find('\n')));
  }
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
