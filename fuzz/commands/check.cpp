#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/triage.h"
#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "oracle/import/import.h"
#include "oracle/repro/repro.h"
#include "program/digest.h"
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

std::string name_among(const fs::path& path, const std::vector<fs::path>& files) {
  const bool has_namesake = std::ranges::any_of(files, [&](const fs::path& other) {
    return other != path && plain_name(other) == plain_name(path);
  });
  const auto digest = static_cast<uint16_t>(digest_of(path.lexically_normal().string()));
  return has_namesake ? fmt::format("{}_{:04x}", plain_name(path), digest) : plain_name(path);
}

Imported with_options(Imported imported, const CompilerOptions& options) {
  for (auto* programs : {&imported.programs, &imported.variations, &imported.outlines}) {
    for (Program& program : *programs) program.options = options;
  }
  return imported;
}

// What the case shows as it is written.
struct AsWritten {
  Verdict verdict;
  std::optional<Finding> finding;
};

class CaseChecker {
 public:
  CaseChecker(Campaign& campaign, Workers& workers, const fs::path& path, std::string name)
      : campaign_(campaign),
        workers_(workers),
        path_(path),
        name_(std::move(name)),
        file_(workers.python().open_case(path)),
        imported_(with_options(import_recordings(file_.recordings), workers.setup().options)) {}

  void check(const CheckSettings& settings) {
    if (imported_.programs.empty()) {
      campaign_.progress().say(
          fmt::format("{}: only its results are compared, since it cannot be imported: {}",
                      path_.string(), imported_.why_not));
    }
    const Program program = imported_.programs.empty() ? Program{} : imported_.programs[0];
    campaign_.count(program);
    bool is_valid = false;
    for (const Target& target : settings.run.setup.targets) {
      // With one set of inputs, no user's run would have symbolic sizes.
      const bool has_static_mode = Target{target.pipeline, false}.exists();
      if (target.dynamic && has_static_mode && file_.recordings.size() == 1 &&
          !settings.insists_on_shapes) {
        continue;
      }
      const bool is_compared = check(target, settings.varies.value_or(is_model_or_custom(target)));
      if (is_compared && !std::exchange(is_valid, true)) campaign_.count_valid(program);
    }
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
  Campaign::Triaged check_variations(const Target& target) {
    const bool has_own_code = has_custom_call() || target.pipeline->is_users;
    const Pipeline& pipeline = *target.pipeline;
    const bool is_quick =
        pipeline.exposes_nodes() || (pipeline.is_compiler() && pipeline.cost != Cost::expensive);
    const bool is_worth_it =
        !pipeline.has_values || pipeline.is_users || (has_own_code && is_quick);
    Campaign::Triaged triaged;
    if (!is_worth_it || target.dynamic) return triaged;
    for (const Program& program : imported_.variations) {
      Verdict verdict = judge(workers_, program, target);
      drop_hits(verdict, target, [&](const Hit& hit) {
        const bool is_own = hit.cause.op ? is_custom({.op = *hit.cause.op}) : has_own_code;
        return !is_own && !is_metadata(hit.cause.kind);
      });
      triaged.add(campaign_.triage(workers_, verdict));
    }
    return triaged;
  }

  void drop_hits(Verdict& verdict, const Target& target,
                 const std::function<bool(const Hit&)>& is_of_our_form) {
    for (const Hit& hit : verdict.hits) {
      if (is_of_our_form(hit))
        campaign_.count_exempted({Exemption::imported_form, "", id_of(hit.cause)}, target,
                                 hit.program, path_);
    }
    std::erase_if(verdict.hits, is_of_our_form);
  }

  // Returns whether anything was compared.
  bool check(const Target& target, bool varies) {
    const bool runs_as_written =
        !target.pipeline->is_in_engine() &&
        file_.recordings[0].device == tensor_device(workers_.environment(target).device);
    const Verdict not_imported{
        .status = Verdict::Status::refused,
        .exempted = {{Exemption::outside_promise, "it cannot be imported", imported_.why_not}}};
    auto [overall, as_written] = runs_as_written ? run_as_written(target) : AsWritten{not_imported};
    if (as_written && target.pipeline->only_screens) {
      const Target real = Target::of(target.pipeline->stands_for, target.dynamic);
      const Exempted use = exempted(Exemption::not_when_compiled, as_written->evidence);
      const AsWritten compiled = run_as_written(real);
      overall = compiled.verdict;
      as_written = compiled.finding;
      if (!as_written && overall.is_compared()) overall.exempted.push_back(use);
    }
    Campaign::Triaged triaged;
    std::vector<Program> programs = imported_.programs;
    if (as_written && !programs.empty() && target.pipeline->is_compiler()) {
      if (auto reordered = with_inputs_in_order_of_use(programs[0])) programs.push_back(*reordered);
    }
    for (Program& program :
         as_written ? import_constructs(file_.with_constructs) : std::vector<Program>()) {
      program.options = workers_.setup().options;
      if (takes_constructs_of(program, target)) programs.push_back(std::move(program));
    }
    for (const Program& program : programs) {
      if (runs_as_written && overall.status == Verdict::Status::refused && !as_written) break;
      Verdict verdict = judge(workers_, program, target);
      if (!runs_as_written && !overall.is_compared()) overall = verdict;
      // A wrong layout may do no harm yet. Anything worse that the case itself does not show comes
      // from our rendering of it.
      if (runs_as_written && !as_written) {
        drop_hits(verdict, target, [](const Hit& hit) { return !is_metadata(hit.cause.kind); });
      }
      triaged.add(campaign_.triage(workers_, verdict));
      if (triaged.ids.empty() || target.pipeline->exposes_nodes()) continue;
      const auto is_known = [&](const std::string& id) { return campaign_.ledger().is_known(id); };
      if (std::ranges::all_of(triaged.ids, is_known))
        triaged.add(campaign_.look_behind(workers_, verdict.hits[0], target));
      break;
    }
    if (as_written && !explains(triaged.ids, *as_written)) {
      const size_t before = triaged.ids.size();
      for (const Finding& finding : steps_on_own_values(*as_written)) report(finding, triaged);
      fs::remove_all(operands_folder());
      if (triaged.ids.size() == before) report(*as_written, triaged);
    }
    if (varies) triaged.add(check_variations(target));
    CaseResult result{path_.string(),         target.label(), overall.status, triaged.ids, {},
                      triaged.has_unconfirmed};
    for (const Exempted& use : overall.exempted) {
      if (use.leaves_values()) result.not_compared.insert(use.why);
    }
    campaign_.tally(programs.empty() ? Program{} : programs[0], overall, target, path_);
    campaign_.ledger().update([&](Summary& summary) { summary.cases.push_back(result); });
    return overall.is_compared();
  }

  // A wrong layout in some decomposition is no reason for wrong values at the end.
  bool explains(const std::set<std::string>& ids, const Finding& as_written) {
    if (as_written.cause.kind != Kind::value || !as_written.target.pipeline->exposes_nodes()) {
      return !ids.empty();
    }
    return std::ranges::any_of(
        ids, [&](const std::string& id) { return campaign_.ledger().kind_of(id) == Kind::value; });
  }

  void report(const Finding& finding, Campaign::Triaged& triaged) {
    const std::string id = triage(workers_, campaign_.ledger(), finding);
    const bool is_confirmed = campaign_.ledger().is_reported(id);
    if (is_confirmed) triaged.ids.insert(id);
    triaged.has_unconfirmed = !is_confirmed;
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
    std::optional<Verdict> earlier;
    for (Program outline : imported_.outlines) {
      // Parameters stay real, and autograd takes no fake gradient for those.
      if (!target.pipeline->has_values && file_.recordings[0].parameters > 0)
        drop_backward(outline);
      if (const std::optional<Verdict> verdict = unpromised(outline, target)) return {*verdict};
      const std::string addition = addition_for(outline);
      const Report report = workers_.python().run_case(outline, addition, target);
      Verdict verdict = status_of(report, target);
      if (!verdict.may_suit_others() || verdict.status == Verdict::Status::skipped)
        return {verdict};
      if (earlier) {
        verdict.status = std::min(verdict.status, earlier->status);
        std::ranges::copy(earlier->exempted, std::back_inserter(verdict.exempted));
      }
      for (const Mismatch& mismatch : find_mismatches(report, target)) {
        // Autograd picks other formulas for tensor subclasses, so only a step can show this.
        if (mismatch.phase != Phase::backward || !is_metadata(mismatch.kind)) {
          return {verdict, finding_for(mismatch, outline, addition, target)};
        }
        verdict.exempted.push_back(exempted(Exemption::gradient_layout, mismatch));
      }
      earlier = verdict;
    }
    return {earlier.value()};
  }

  Finding finding_for(const Mismatch& evidence, Program outline, const std::string& addition,
                      const Target& target) const {
    const bool is_backward = evidence.phase == Phase::backward;
    for (Output& output : outline.outputs) {
      if (!is_backward) output.tangent.reset();
    }
    if (!target.pipeline->takes_options()) outline.options.clear();
    const OptionalText op = outline.calls.size() == 1 ? outline.calls[0].op : OptionalText();
    Finding finding{
        .cause = {op, evidence.kind, WholePipeline{target.pipeline, evidence.phase, name_}},
        .target = target,
        .phase = evidence.phase,
        .evidence = evidence,
        .program = std::move(outline),
        .case_source = file_.source + (is_backward && !addition.empty() ? "\n\n" + addition : ""),
        .stage = target.pipeline->stage};
    finding.title = title_of(finding, name_ + " as written");
    return finding;
  }

  Campaign& campaign_;
  Workers& workers_;
  const fs::path& path_;
  const std::string name_;
  const CaseFile file_;
  const Imported imported_;
};

}  // namespace

int check(const CheckSettings& settings) {
  Campaign campaign(settings.run);
  size_t bad_files = 0;
  std::string device = "cpu";  // A GPU, if any case has used one.
  const int code = campaign.run([&](Workers& workers) {
    for (const fs::path& path : settings.files) {
      try {
        read_bytes(path);
        CaseChecker(campaign, workers, path, name_among(path, settings.files)).check(settings);
        if (!is_cuda(device)) device = workers.environment(settings.run.setup.targets[0]).device;
        campaign.ledger().update([&](Summary& summary) { summary.environment.device = device; });
      } catch (const UsageError& error) {
        if (++bad_files == settings.files.size()) throw;
        campaign.progress().say(fmt::format("stridefuzz: {}", error.what()));
        campaign.count_exempted({Exemption::invalid, path, error.what()}, Target::eager(), {},
                                path);
      }
    }
  });
  return bad_files > 0 ? kExitBadUsage : code;
}

}  // namespace stridefuzz
