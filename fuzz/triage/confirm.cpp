#include "fuzz/triage/confirm.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fuzz/os/files.h"
#include "fuzz/os/relative_paths.h"
#include "fuzz/store/finding_files.h"
#include "fuzz/triage/layout_laws.h"
#include "oracle/locate/pattern.h"
#include "oracle/repro/prerequisites.h"
#include "oracle/repro/public_forms.h"
#include "oracle/witness/witness.h"
#include "pipelines/arbiters.h"
#include "program/operators.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

std::string program_text(const Finding& finding, const Environment& environment) {
  Program program = finding.subject.program();
  if (is_cuda(environment.device)) program.device = environment.device;
  program.expected = {{finding.id, finding.target.pipeline->name, /*is_accepted=*/false}};
  program.prerequisites = prerequisites_of(finding, environment);
  return to_text(program);
}

std::string_view repro_extension(const Finding& finding) {
  return finding.target.pipeline->is_in_engine() ? kProgramExtension : ".py";
}

std::string repro_text(const Finding& finding, const Setup& setup, const Environment& environment) {
  if (!finding.target.pipeline->is_in_engine()) return write_repro(finding, environment);
  return fmt::format("# {}.\n# stridefuzz replay {} repro{}\n{}", finding.title,
                     fmt::join(native_replay_options(setup, environment), " "), kProgramExtension,
                     program_text(finding, environment));
}

std::optional<std::string> operands_of(const Finding& finding) {
  const std::string file = finding.subject.is_case() ? finding.subject.as_case().operands_file : "";
  return file.empty() ? std::nullopt : std::optional(whole_file(file));
}

// Writes a repro that is yet to be confirmed, and returns its path.
std::filesystem::path draft_repro(const std::filesystem::path& folder, const Finding& finding,
                                  Workers& workers) {
  std::filesystem::path path = folder / unconfirmed_path(finding.id, repro_extension(finding));
  write_file(path, repro_text(finding, workers.setup(), workers.environment(finding.target)));
  if (const auto operands = operands_of(finding))
    write_file(path.parent_path() / kOperandsFileName, *operands);
  return path;
}

ScriptForm in_public_api(Workers& workers, const Finding& finding) {
  ScriptForm form = finding.form;
  form.is_public = finding.subject.is_case();
  if (finding.subject.is_case()) return form;
  const Program& program = finding.subject.program();
  // A wrapper subclass and scan are imported from private modules.
  form.is_public = std::ranges::none_of(program.inputs, &Input::wrapper) &&
                   std::ranges::count(regions_of(program), RegionKind::scan, &Region::kind) == 0;
  const bool is_slow = finding.cause.kind == Kind::hang;
  for (size_t call = 0; call < program.calls.size(); ++call) {
    if (is_delimiter(program.calls[call]) || is_custom(program.calls[call])) continue;
    const std::vector<std::string> statements = public_forms_of(program, call);
    // A model's own code is no concern of this.
    const auto alike = is_long(program) || (is_slow && finding.target.is_eager())
                           ? std::nullopt
                           : workers.python().first_alike(program, form.public_calls, call,
                                                          statements, finding.target.is_eager());
    if (alike) form.public_calls[call] = statements[*alike];
    form.is_public = form.is_public && alike;
  }
  return form;
}

// The most ordinary first. The last is the program as it ran.
std::vector<ScriptForm> forms_for(Workers& workers, const Finding& finding) {
  if (finding.target.pipeline->is_in_engine()) return {finding.form};
  std::vector<ScriptForm> forms{in_public_api(workers, finding)};
  if (!forms[0].public_calls.empty()) forms.push_back(finding.form);
  if (finding.evidence.kind != Kind::value || finding.evidence.tolerance == 0 ||
      finding.subject.is_case() || finding.target.pipeline->promises.tolerance > 0)
    return forms;
  std::vector<ScriptForm> all;
  for (const ScriptForm& form : forms) {
    all.emplace_back(form).has_default_tolerances = true;
    all.push_back(form);
  }
  return all;
}

// Gives the finding the first form in which `fails` says that its script does, or else the last.
bool fails_in_some_form(Workers& workers, Finding& finding, const std::filesystem::path& folder,
                        const std::function<bool(const std::filesystem::path&)>& fails) {
  for (const ScriptForm& form : forms_for(workers, finding)) {
    finding.form = form;
    if (!fails(draft_repro(folder, finding, workers))) continue;
    if (!finding.target.pipeline->is_in_engine()) finding.form.log = workers.python().repro_log();
    return true;
  }
  return false;
}

struct Effort {
  int warm_runs = 0;    // Which must all fail, or the rate is measured.
  int first_tries = 0;  // After so many passes in fresh processes, it is given up.
  int tries = 0;
};

Effort effort_for(const Finding& finding) {
  if (finding.cause.kind == Kind::hang) return {0, 1, 1};
  // A kernel that reads uninitialised memory is often right by luck.
  if (finding.target.pipeline->effort.cost == Cost::expensive)
    return {1, is_silent(finding.cause.kind) ? 4 : 1, 5};
  return {
      finding.target.pipeline->effort.cost != Cost::cheap || is_fatal(finding.cause.kind) ? 3 : 10,
      5, 10};
}

bool fails_steadily(Workers& workers, const Finding& finding, int runs) {
  for (int i = 0; i < runs && !finding.subject.is_case(); ++i) {
    const auto mismatches =
        find_mismatches(workers.run(finding.subject.program(), finding.target), finding.target);
    if (std::ranges::count(mismatches, finding.cause.kind, &Mismatch::kind) == 0) return false;
  }
  return true;
}

void narrow_stage(Workers& workers, Finding& finding) {
  const Pipeline* first = finding.first_backend;
  if (first != nullptr && first->kin.earlier_backends.empty()) finding.stage = "Dynamo";
  const Pipeline& pipeline = *finding.target.pipeline;
  const bool is_operators_own = finding.cause.op && !finding.cause.shared &&
                                finding.phase == Phase::forward && !finding.subject.is_case();
  if (!pipeline.promises.picks_operators || !is_operators_own) return;
  if (const auto rule = workers.python().rule_for(*finding.cause.op, finding.target)) {
    finding.rule = rule->place;
    if (pipeline.is_compiler() && first != &pipeline) {
      finding.stage = rule->stage;
    }
  }
}

void look_for_harm(Workers& workers, Finding& finding, const std::filesystem::path& folder) {
  const auto holds = [&](Witness& witness) {
    if (!workers.python().why_lacking(witness.target).empty()) return false;
    Finding witnessed = finding;
    witnessed.witness = witness;
    Finding shown = witnessed.as_witnessed();
    const bool fails =
        fails_in_some_form(workers, shown, folder, [&](const std::filesystem::path& x) {
          return workers.python().run_repro(x, witness.target,
                                            /*generates_code=*/is_silent(witness.evidence.kind)) ==
                 true;
        });
    witness.form = shown.form;
    return fails;
  };
  finding.is_eagers_fault = finding.target.is_eager() || finding.target.pipeline->role.checks_eager;
  if (std::optional<Witness> in_eager = arbitrate(workers, finding); in_eager && holds(*in_eager)) {
    finding.witness = in_eager;
    finding.is_eagers_fault = true;
    finding.stage = in_eager->target.pipeline->words.stage;
    finding.rule.reset();
    return;
  }
  finding.witness = find_witness(workers, finding, holds);
  if (std::optional<Witness> usual = by_default_compile(workers, finding, holds))
    finding.witness = usual;
  if (finding.target.pipeline->is_compiler() && !finding.subject.is_case()) {
    finding.first_backend = first_failing_backend(workers, finding.subject.program(),
                                                  finding.target, finding.cause.kind)
                                .pipeline;
  }
  narrow_stage(workers, finding);
  if (const auto& witness = finding.witness; witness && finding.first_backend == nullptr) {
    finding.first_backend =
        first_failing_backend(workers, witness->program, witness->target, witness->evidence.kind)
            .pipeline;
  }
}

// A bug report has the repro itself, unless the short script fails too.
void add_short_script(IssueContext& context, Workers& workers, const Finding& finding,
                      const std::filesystem::path& folder) {
  const Finding shown = finding.witness ? finding.as_witnessed() : finding;
  Environment environment = workers.environment(finding.target);
  const std::optional<ShortScript> script = write_short_script(shown, environment);
  if (!script) return;
  const std::filesystem::path path = folder / unconfirmed_path(finding.id, ".py");
  const auto fails = [&](const std::string& text) {
    write_file(path, text);
    return workers.python().run_repro(path, shown.target, is_silent(shown.evidence.kind),
                                      script->failing_line);
  };
  if ((!script->control.empty() && fails(script->control) != false) || fails(script->text) != true)
    return;
  context.short_script = script->text;
  context.short_log = workers.python().repro_log();
  if (!shown.target.pipeline->is_simulated_on(environment.device)) return;
  environment.device = "cuda";
  context.short_script = write_short_script(shown, environment).value().text;
}

Files files_of(const Finding& finding, const Setup& setup, const Environment& environment,
               const IssueContext& context) {
  Files files{
      {"repro" + std::string(repro_extension(finding)), repro_text(finding, setup, environment)}};
  if (const auto on_gpu = write_cuda_repro(finding, environment)) files["repro_cuda.py"] = *on_gpu;
  if (const auto operands = operands_of(finding)) files[kOperandsFileName] = *operands;
  if (!finding.subject.is_case()) files["program.sfz"] = program_text(finding, environment);
  if (const std::optional<Witness>& witness = finding.witness) {
    files["witness.py"] = write_repro(finding.as_witnessed(), environment);
    if (!is_arbiter(witness->target))
      files["witness.sfz"] = program_text(finding.as_witnessed(), environment);
  }
  if (!finding.target.pipeline->is_in_engine() && !finding.is_only_seen)
    files["issue.md"] = with_relative_paths(write_issue(finding, environment, context));
  return files;
}

}  // namespace

bool has_public_form(Workers& workers, const Hit& hit) {
  const Program& program = hit.program;
  for (size_t call = 0; call < program.calls.size(); ++call) {
    if (call != hit.call.value_or(call) || is_delimiter(program.calls[call])) continue;
    if (!workers.python().first_alike(program, {}, call, public_forms_of(program, call),
                                      /*is_fatal=*/false))
      return false;
  }
  return true;
}

bool confirm_failure(Workers& workers, Finding& finding, const std::filesystem::path& folder) {
  if (finding.is_only_seen) return true;
  const std::string device = workers.environment(finding.target).device;
  if ((finding.target.pipeline->is_simulated_on(device) || device == kMockDevice) &&
      !std::exchange(finding.is_simulated, true))
    finding.title += " (simulated)";
  const auto fails = [&](const std::filesystem::path& x) {
    return workers.confirms(x, finding.target);
  };
  FailureRate rate{fails_in_some_form(workers, finding, folder, fails) ? 1 : 0, 1};
  const std::filesystem::path repro = draft_repro(folder, finding, workers);
  const Effort effort = effort_for(finding);
  if (rate.failures == 1 && fails_steadily(workers, finding, effort.warm_runs)) return true;
  for (; rate.tries < (rate.failures > 0 ? effort.tries : effort.first_tries); ++rate.tries) {
    rate.failures += workers.confirms(repro, finding.target) ? 1 : 0;
  }
  // One failure may be a mishap of the machine's.
  if (rate.failures < 2) {
    // A case file may change PyTorch, as by registering a decomposition.
    if (!finding.subject.is_case() && !workers.environment(finding.target).prelude.empty() &&
        !std::exchange(finding.needs_prelude, true)) {
      return confirm_failure(workers, finding, folder);
    }
    // What only the warm worker shows may come from something that an earlier program left.
    if (!finding.target.pipeline->is_in_engine()) workers.python().forget();
    return false;
  }
  if (rate.failures < rate.tries) finding.flaky = rate;
  return true;
}

Files describe(Workers& workers, Finding& finding, const Hit* minimised,
               const std::filesystem::path& folder, bool seeks_harm, bool is_generated) {
  const Environment environment = workers.environment(finding.target);
  IssueContext context{.is_generated = is_generated};
  if (finding.is_only_seen) return files_of(finding, workers.setup(), environment, context);
  if (Workers* base = workers.base();
      base != nullptr && minimised != nullptr && !minimised->in_base) {
    const std::string release = base->environment(Target::eager()).torch_version;
    if (release != environment.torch_version) context.passes_in = release;
  }
  try {
    if (minimised != nullptr) {
      finding.condition = condition_of(workers, *minimised);
      // That a flaky one passes at some rank says nothing.
      finding.operand_condition = finding.flaky ? condition_needed_by(*minimised)
                                                : operand_condition_of(workers, *minimised);
    }
    if (seeks_harm && !finding.local && !finding.subject.is_scenario()) {
      look_for_harm(workers, finding, folder);
      if (finding.witness) finding.title = title_with_witness(finding);
      finding.laws = infer_laws(workers, finding);
    }
    if (!finding.target.pipeline->is_in_engine()) {
      context.collect_env = workers.python().collect_env();
      add_short_script(context, workers, finding, folder);
    }
  } catch (const Stopped&) {
    // It is a finding already, and is reported with what is known.
  }
  return files_of(finding, workers.setup(), environment, context);
}

std::string regression_test_for(Workers& workers, Finding finding) {
  finding.form = in_public_api(workers, finding);
  return write_regression_test(finding, workers.environment(finding.target));
}

}  // namespace stridefuzz
