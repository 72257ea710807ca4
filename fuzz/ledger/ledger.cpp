#include "fuzz/ledger/ledger.h"

#include "fuzz/os/files.h"
#include "fuzz/os/machine.h"
#include "fuzz/store/finding_files.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

Budget::Terms terms_of(const RunSettings& run, std::function<double()> elapsed) {
  // A run that is to stop at a finding has no use for more hits until it has one.
  Budget::Terms terms{.limits_triage = !run.max_findings, .elapsed = std::move(elapsed)};
  if (run.time) terms.seconds = std::chrono::duration<double>(*run.time).count() * run.jobs;
  return terms;
}

}  // namespace

Ledger::Ledger(const RunSettings& run, std::function<double()> elapsed)
    : settings(run), folder(run), bugs(folder.known()), budget(terms_of(run, std::move(elapsed))) {
  for (const auto& [id, record] : folder.inherited().records) bugs.inherit(record);
  counts.update([&](Summary& summary) {
    summary.seed = run.seed;
    summary.round = folder.round();
  });
}

void Ledger::save(bool is_finished) {
  counts.update([&](Summary& summary) {
    if (summary.environment.torch_version.empty()) return;
    summary.cpu_seconds = cpu_seconds();
    budget.share_out(summary);
    folder.save(summary, bugs, is_finished);
  });
}

void Ledger::set_aside(const std::string& id, const Program* program, std::string reason) {
  const std::string path = unconfirmed_path(id, program != nullptr ? kProgramExtension : ".py");
  counts.update([&](Summary& summary) {
    if (program != nullptr) {
      Program kept = *program;
      if (is_cuda(summary.environment.device)) kept.device = summary.environment.device;
      write_file(folder.path() / path, to_text(kept));
    }
    summary.unconfirmed[id] = {std::move(reason), path};
  });
}

void Ledger::set_scenario_aside(const std::string& id, const std::string& source,
                                std::string reason) {
  write_file(folder.path() / unconfirmed_path(id, ".py"), source);
  set_aside(id, nullptr, std::move(reason));
}

void Ledger::survive(const std::logic_error& error, Workers& workers, const Program& program,
                     const std::string& lost) {
  workers.forget();
  progress.say(std::string("internal error, please report it: ") + error.what());
  counts.count_exempted({Exemption::internal_error, "", error.what()}, Target::eager(), program);
  set_aside("program-error-stridefuzz", &program, error.what());
  counts.leave_open(lost + " was lost to an internal error");
}

}  // namespace stridefuzz
