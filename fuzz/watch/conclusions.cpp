#include "fuzz/watch/conclusions.h"

#include <fmt/format.h>

#include "fuzz/os/errors.h"
#include "fuzz/triage/local_findings.h"
#include "fuzz/watch/capture_folder.h"

namespace stridefuzz {

// Returns the ids of its findings.
std::set<std::string> WatchConclusions::check_saved(const Capture& capture) {
  if (!capture.failure.empty()) throw UsageError(capture.failure);
  const Setup& setup = workers_.setup();
  CaseSettings settings = capture.settings();
  settings.options = overridden(settings.options, setup.options);
  settings.expects_same_results = !setup.names_pipelines && setup.options.empty();
  CaseChecker checker(campaign_, workers_, settings);
  const Target own = capture.function.target(checker.bindings());
  std::set<std::string> ids;
  for (const Target& target : setup.names_pipelines ? setup.targets : std::vector{own}) {
    const bool has_other_mode =
        std::ranges::count(setup.targets, Target{target.pipeline, !target.dynamic}) > 0;
    if (target.dynamic == own.dynamic || !has_other_mode)
      ids.merge(checker.check(target, /*varies=*/false));
  }
  if (capture.left_out > 0 && capture.purpose == Capture::Purpose::check) {
    campaign_.counts().count_exempted({Exemption::not_captured, "", "it has too many shapes"}, own,
                                      {}, capture.label, capture.left_out);
    if (!capture.function.backend.empty())
      campaign_.counts().leave_open(capture.label + " has steps that were not saved");
  }
  if (checker.is_in_a_repro()) CaptureFolder::keep(capture.folder);
  const std::string device = workers_.python().environment().device;
  campaign_.counts().update([&](Summary& summary) {
    if (is_cuda(device)) summary.environment.device = device;
  });
  return ids;
}

void WatchConclusions::check(const Capture& capture) try {
  check_saved(capture);
} catch (const UsageError& error) {
  const bool is_all = capture.purpose == Capture::Purpose::check;
  campaign_.counts().count_exempted(
      {is_all ? Exemption::not_captured : Exemption::python_unchecked, "", error.what()},
      Target::eager(), {}, capture.label);
  if (is_all) {
    campaign_.counts().leave_open(
        fmt::format("{} cannot be run apart: {}", capture.label, error.what()));
  }
}

// A finding in another line, or in another operator if it has no line, is another bug.
bool WatchConclusions::explains(const std::string& id, const LocalMismatch& mismatch) {
  const Measure& measure = mismatch.measure;
  const Bug bug = campaign_.ledger().bugs[id];
  if (!is_silent(bug.kind)) return false;
  const std::optional<Record> record = campaign_.ledger().folder.record_of(id);
  const auto is_its_op = [&](const Trigger& x) {
    return x.op && std::ranges::count(measure.ops, *x.op) > 0;
  };
  const auto is_its_line = [&](const Origin& x) {
    const std::optional<Origin>& source = record->what.source;
    return source && (x.file.empty() ? x.module == source->module
                                     : x.file == source->file && x.line == source->line);
  };
  return (measure.origins.empty() && measure.ops.empty()) ||
         std::ranges::any_of(bug.triggers, is_its_op) ||
         (record && std::ranges::any_of(measure.origins, is_its_line));
}

void WatchConclusions::conclude(const LiveChecks::Function& function, const Capture* capture) {
  const WatchedFunction& about = function.about;
  const Target target = about.is_package ? package_target_ : about.target();
  const std::string label = about.label();
  Triaged triaged;
  try {
    if (capture != nullptr && !stop_requested()) triaged.ids = check_saved(*capture);
  } catch (const std::exception& error) {
    // What was seen in the command stands.
    campaign_.progress().say(fmt::format("{} cannot be minimised: {}", label,
                                         stop_requested() ? "it was stopped" : error.what()));
  }
  const std::set<std::string> minimised = triaged.ids;
  for (const LocalMismatch& mismatch : function.tally.mismatches()) {
    const auto id = std::ranges::find_if(
        minimised, [&](const std::string& x) { return explains(x, mismatch); });
    if (id == minimised.end()) {
      Finding finding = finding_of(mismatch, target, plain_name(about.name), about.call_site);
      finding.is_only_seen = true;
      finding.title += ", in a watched command";
      triaged.add(campaign_.triage().settle(workers_, finding));
      continue;
    }
    campaign_.ledger().folder.amend(*id, [&](Record& record) {
      if (!record.what.step) record.what.step = mismatch.step;
      if (!record.what.kernel) record.what.kernel = mismatch.kernel();
    });
  }

  Scoreboard& counts = campaign_.counts();
  const bool is_left_open = function.tally.has_graph() && !function.tally.has_compared();
  Verdict verdict{is_left_open ? Verdict::Status::refused : Verdict::Status::compared};
  verdict.exempted = function.tally.exempted();
  // Where Dynamo has left all of it to eager, there is nothing that could differ.
  if (!function.tally.has_graph()) verdict.exempted.push_back({Exemption::nothing_compiled});
  counts.count(std::nullopt);
  counts.update([&](Summary& summary) {
    summary.valid += verdict.is_compared() ? 1 : 0;
    summary.nodes += function.tally.nodes();
    if (about.is_on_gpu) summary.environment.device = "cuda";
  });
  counts.count_case({}, verdict, target, label, triaged.ids, triaged.has_unconfirmed);
  counts.count_local(function.tally, label, about.call_site, function.calls);
  for (const std::string& why : function.tally.gaps())
    counts.leave_open(fmt::format("a graph of {} ran and could not be judged: {}", label, why));
}

}  // namespace stridefuzz
