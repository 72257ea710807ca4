#include "fuzz/campaign/triage.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>

#include "fuzz/os/files.h"
#include "fuzz/store/finding_files.h"
#include "oracle/witness/witness.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

std::string program_text(Program program, const std::string& id, const Target& target,
                         const Environment& environment) {
  if (is_cuda(environment.device)) program.device = environment.device;
  program.expected = {{id, target.pipeline->name, /*is_accepted=*/false}};
  return to_text(program);
}

std::string_view repro_extension(const Finding& finding) {
  return finding.target.pipeline->is_in_engine() ? kProgramExtension : ".py";
}

std::string repro_text(const Finding& finding, const Setup& setup, const Environment& environment) {
  if (!finding.target.pipeline->is_in_engine()) return write_repro(finding, environment);
  return fmt::format("# {}.\n# stridefuzz replay {} repro{}\n{}", finding.title,
                     fmt::join(native_replay_options(setup, environment), " "), kProgramExtension,
                     program_text(finding.program, finding.id, finding.target, environment));
}

std::string operands_of(const Finding& finding) {
  std::ifstream file(finding.operands_file, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// Writes a repro that is yet to be confirmed, and returns its path.
std::filesystem::path draft_repro(const std::filesystem::path& folder, const Finding& finding,
                                  Workers& workers) {
  std::filesystem::path path = folder / unconfirmed_path(finding.id, repro_extension(finding));
  write_file(path, repro_text(finding, workers.setup(), workers.environment(finding.target)));
  if (!finding.operands_file.empty())
    write_file(path.parent_path() / kOperandsFileName, operands_of(finding));
  return path;
}

struct Effort {
  int warm_runs = 0;    // Which must all fail, or the rate is measured.
  int first_tries = 0;  // After so many passes in fresh processes, it is given up.
  int tries = 0;
};

Effort effort_for(const Finding& finding) {
  if (finding.cause.kind == Kind::hang || finding.evidence.signature.is_out_of_memory)
    return {0, 1, 1};
  if (finding.target.pipeline->cost == Cost::expensive) return {1, 1, 5};
  return {finding.target.pipeline->cost != Cost::cheap || is_fatal(finding.cause.kind) ? 3 : 10, 5,
          10};
}

bool fails_steadily(Workers& workers, const Finding& finding, int runs) {
  for (int i = 0; i < runs && finding.case_source.empty(); ++i) {
    const auto mismatches =
        find_mismatches(workers.run(finding.program, finding.target), finding.target);
    if (std::ranges::count(mismatches, finding.cause.kind, &Mismatch::kind) == 0) return false;
  }
  return true;
}

void narrow_stage(Workers& workers, Finding& finding) {
  const Pipeline* first = finding.first_backend;
  if (first != nullptr && first->earlier_backends.empty()) finding.stage = "Dynamo";
  const Pipeline& pipeline = *finding.target.pipeline;
  const bool is_operators_own = finding.cause.op && !finding.cause.shared &&
                                finding.phase == Phase::forward && finding.case_source.empty();
  if (!pipeline.picks_operators || !is_operators_own) return;
  if (const auto rule = workers.python().rule_for(*finding.cause.op, finding.target)) {
    finding.rule = rule->place;
    if (pipeline.is_compiler() && first != &pipeline) {
      finding.stage = rule->stage;
    }
  }
}

}  // namespace

bool confirm_failure(Workers& workers, Finding& finding, const std::filesystem::path& folder) {
  const std::filesystem::path repro = draft_repro(folder, finding, workers);
  const Effort effort = effort_for(finding);
  FailureRate rate{workers.confirms(repro, finding.target) ? 1 : 0, 1};
  if (rate.failures == 1 && fails_steadily(workers, finding, effort.warm_runs)) return true;
  for (; rate.tries < (rate.failures > 0 ? effort.tries : effort.first_tries); ++rate.tries) {
    rate.failures += workers.confirms(repro, finding.target) ? 1 : 0;
  }
  // One failure may be a mishap of the machine's.
  if (rate.failures < 2) {
    // A case file may change PyTorch, as by registering a decomposition.
    if (finding.case_source.empty() && !workers.environment(finding.target).prelude.empty() &&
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

void look_for_harm(Workers& workers, Finding& finding, const std::filesystem::path& folder) {
  const auto holds = [&](const Witness& witness) {
    if (!workers.python().why_lacking(witness.target).empty()) return false;
    Finding witnessed = finding;
    witnessed.witness = witness;
    const auto repro = draft_repro(folder, witnessed.as_witnessed(), workers);
    return workers.python().run_repro(repro, witness.target, /*generates_code=*/false) == true;
  };
  finding.witness = find_witness(workers, finding, holds);
  if (finding.target.pipeline->is_compiler() && finding.case_source.empty()) {
    finding.first_backend =
        first_failing_backend(workers, finding.program, finding.target, finding.cause.kind)
            .pipeline;
  }
  narrow_stage(workers, finding);
  if (const auto& witness = finding.witness; witness && finding.first_backend == nullptr) {
    finding.first_backend =
        first_failing_backend(workers, witness->program, witness->target, witness->evidence.kind)
            .pipeline;
  }
}

Files files_of(const Finding& finding, const Setup& setup, const Environment& environment) {
  Files files{
      {"repro" + std::string(repro_extension(finding)), repro_text(finding, setup, environment)}};
  if (const auto on_gpu = write_cuda_repro(finding, environment)) files["repro_cuda.py"] = *on_gpu;
  if (!finding.operands_file.empty()) files[kOperandsFileName] = operands_of(finding);
  if (finding.case_source.empty())
    files["program.sfz"] = program_text(finding.program, finding.id, finding.target, environment);
  if (const std::optional<Witness>& witness = finding.witness) {
    files["witness.py"] = write_repro(finding.as_witnessed(), environment);
    files["witness.sfz"] = program_text(witness->program, finding.id, witness->target, environment);
  }
  if (!finding.target.pipeline->is_in_engine())
    files["issue.md"] = write_issue(finding, environment);
  return files;
}

}  // namespace stridefuzz
