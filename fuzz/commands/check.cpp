#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/triage.h"
#include "fuzz/commands/commands.h"
#include "oracle/import/import.h"
#include "oracle/repro/repro.h"
#include "program/operators.h"
#include "program/python.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

// The file's name as a part of an id, and as a part of a comment.
std::string plain_name(const fs::path& path) {
  std::string name = path.stem();
  std::ranges::replace_if(
      name, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  return name;
}

// What the case shows as it is written.
struct AsWritten {
  Verdict::Status status = Verdict::Status::compared;
  std::optional<Finding> finding;
};

class CaseChecker {
 public:
  CaseChecker(Campaign& campaign, Workers& workers, const fs::path& path)
      : campaign_(campaign),
        workers_(workers),
        path_(path),
        file_(workers.python().open_case(path)),
        imported_(import_recordings(file_.recordings)) {}

  void check(const CheckSettings& settings) {
    if (imported_.programs.empty()) {
      campaign_.progress().say(
          fmt::format("{}: only its results are compared, since it cannot be imported: {}",
                      path_.string(), imported_.why_not));
    }
    for (const Target& target : settings.run.setup.targets) {
      // With one set of inputs, no user's run would have symbolic sizes.
      const bool has_static_mode = Target{target.pipeline, false}.exists();
      if (target.dynamic && has_static_mode && file_.recordings.size() == 1 &&
          !settings.insists_on_shapes) {
        continue;
      }
      check(target, settings.varies.value_or(is_model_or_custom(target)));
    }
    campaign_.count(imported_.programs.empty() ? Program{} : imported_.programs[0], true);
  }

 private:
  bool has_custom_call() const {
    return !imported_.programs.empty() &&
           std::ranges::any_of(imported_.programs[0].calls, is_custom);
  }
  bool is_model_or_custom(const Target& target) const {
    return file_.recordings[0].parameters > 0 || has_custom_call() || target.pipeline->is_users;
  }

  // The case's owner is to hear of any wrong layout that other inputs would meet, and of any bug
  // in code of their own.
  std::set<std::string> check_variations(const Target& target) {
    const bool has_own_code = has_custom_call() || target.pipeline->is_users;
    const Pipeline& pipeline = *target.pipeline;
    const bool is_quick =
        pipeline.exposes_nodes() || (pipeline.is_compiler() && pipeline.cost != Cost::expensive);
    const bool is_worth_it =
        !pipeline.has_values || pipeline.is_users || (has_own_code && is_quick);
    std::set<std::string> ids;
    if (!is_worth_it || target.dynamic) return ids;
    for (const Program& program : imported_.variations) {
      Verdict verdict = judge(workers_, program, target);
      std::erase_if(verdict.hits, [&](const Hit& hit) {
        const bool is_own = hit.cause.op ? is_custom({.op = *hit.cause.op}) : has_own_code;
        return !is_own && !is_metadata(hit.cause.kind);
      });
      ids.merge(campaign_.triage(workers_, verdict));
    }
    return ids;
  }

  void check(const Target& target, bool varies) {
    const bool runs_as_written = !target.pipeline->is_in_engine() &&
                                 file_.recordings[0].device == workers_.environment(target).device;
    AsWritten as_written = runs_as_written ? run_as_written(target) : AsWritten{};
    CaseResult result{path_.string(), target.label()};
    std::vector<Program> programs = imported_.programs;
    if (as_written.finding && !programs.empty() && target.pipeline->is_compiler()) {
      if (auto reordered = with_inputs_in_order_of_use(programs[0])) programs.push_back(*reordered);
    }
    for (const Program& program : programs) {
      if (as_written.status == Verdict::Status::refused) break;
      Verdict verdict = judge(workers_, program, target);
      if (!runs_as_written) as_written.status = verdict.status;
      // A wrong layout may do no harm yet. Anything worse that the case itself does not show comes
      // from our rendering of it.
      if (runs_as_written && !as_written.finding) {
        std::erase_if(verdict.hits, [](const Hit& hit) { return !is_metadata(hit.cause.kind); });
      }
      result.findings.merge(campaign_.triage(workers_, verdict));
      if (!result.findings.empty() && !target.pipeline->exposes_nodes()) break;
    }
    if (as_written.finding && !explains(result.findings, *as_written.finding)) {
      for (const Finding& finding : steps_on_own_values(*as_written.finding))
        report(finding, result);
      fs::remove_all(operands_folder());
      if (result.findings.empty()) report(*as_written.finding, result);
    }
    if (varies) result.findings.merge(check_variations(target));
    result.status = as_written.status;
    campaign_.tally(programs.empty() ? Program{} : programs[0], as_written.status, target);
    campaign_.ledger().update([&](Summary& summary) { summary.cases.push_back(result); });
  }

  // A wrong layout in some decomposition is no reason for wrong values at the end.
  bool explains(const std::set<std::string>& ids, const Finding& as_written) {
    if (as_written.cause.kind != Kind::value || !as_written.target.pipeline->exposes_nodes()) {
      return !ids.empty();
    }
    return std::ranges::any_of(
        ids, [&](const std::string& id) { return campaign_.ledger().kind_of(id) == Kind::value; });
  }

  void report(const Finding& finding, CaseResult& result) {
    const std::string id = triage(workers_, campaign_.ledger(), finding);
    if (campaign_.ledger().is_reported(id)) result.findings.insert(id);
  }

  // Where random data does not show the bug, a step on the case's own operands may.
  std::vector<Finding> steps_on_own_values(const Finding& as_written) {
    const Target& target = as_written.target;
    std::vector<Finding> findings;
    if (target.pipeline->exposure != Exposure::steps || is_fatal(as_written.cause.kind)) {
      return findings;
    }
    const Program& outline = imported_.outlines[0];
    const Report steps =
        workers_.python().run_case_steps(outline, addition_for(outline), target, operands_folder());
    for (const Run& run : steps.runs) {
      const std::vector<Mismatch> mismatches = find_mismatches(run, target);
      if (mismatches.empty() || is_metadata(mismatches[0].kind)) continue;
      findings.push_back(finding_on_saved_operands(run, mismatches[0], target));
    }
    return findings;
  }

  fs::path operands_folder() const {
    return fs::absolute(campaign_.ledger().folder() / "unconfirmed" / "operands");
  }

  std::string addition_for(const Program& outline) const {
    return outline.has_backward() && !imported_.makes_own_tangents ? define_make_tangents(outline)
                                                                   : "";
  }

  AsWritten run_as_written(const Target& target) {
    for (Program outline : imported_.outlines) {
      // Parameters stay real, and autograd takes no fake gradient for those.
      if (!target.pipeline->has_values && file_.recordings[0].parameters > 0)
        drop_backward(outline);
      if (outside_promise(outline, target)) return {Verdict::Status::refused};
      const std::string addition = addition_for(outline);
      const Report report = workers_.python().run_case(outline, addition, target);
      const Verdict::Status status = status_of(report, target).status;
      if (status != Verdict::Status::compared) return {status};
      std::vector<Mismatch> mismatches = find_mismatches(report, target);
      // Autograd picks other formulas for tensor subclasses, so only a step can show this.
      std::erase_if(mismatches, [](const Mismatch& m) {
        return m.phase == Phase::backward && is_metadata(m.kind);
      });
      if (!mismatches.empty()) {
        return {status, finding_for(mismatches[0], outline, addition, target)};
      }
    }
    return {};
  }

  Finding finding_for(const Mismatch& evidence, Program outline, const std::string& addition,
                      const Target& target) const {
    const bool is_backward = evidence.phase == Phase::backward;
    for (Output& output : outline.outputs) {
      if (!is_backward) output.tangent.reset();
    }
    const OptionalText op = outline.calls.size() == 1 ? outline.calls[0].op : OptionalText();
    Finding finding{
        .cause = {op, evidence.kind,
                  WholePipeline{target.pipeline, evidence.phase, plain_name(path_)}},
        .target = target,
        .phase = evidence.phase,
        .evidence = evidence,
        .program = std::move(outline),
        .case_source = file_.source + (is_backward && !addition.empty() ? "\n\n" + addition : ""),
        .stage = target.pipeline->stage};
    finding.title = title_of(finding, plain_name(path_) + " as written");
    return finding;
  }

  Campaign& campaign_;
  Workers& workers_;
  const fs::path& path_;
  const CaseFile file_;
  const Imported imported_;
};

}  // namespace

int check(const CheckSettings& settings) {
  Campaign campaign(settings.run);
  return campaign.run([&](Workers& workers) {
    for (const fs::path& path : settings.files) {
      CaseChecker(campaign, workers, path).check(settings);
    }
  });
}

}  // namespace stridefuzz
