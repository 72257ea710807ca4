#include "fuzz/cases/written_case.h"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/store/record.h"
#include "fuzz/triage/local_findings.h"
#include "oracle/repro/repro.h"
#include "program/python.h"

namespace stridefuzz {
namespace {

// Each try is a compile of the whole case. After this, only the last one starts.
constexpr std::chrono::minutes kTimeForWorkaround{2};

// Rounding grows from layer to layer, and a fault is a leap beyond that.
std::optional<Divergence> first_leap(const std::vector<Divergence>& divergences) {
  constexpr double kLeap = 64;
  double usual = 0;
  for (const Divergence& divergence : divergences) {
    const auto& [origin, drift, name, op] = divergence;
    const DType dtype = dtype_named(name).value_or(DType::bfloat16);
    const double rounding =
        kLeap * std::max({usual, epsilon_of(dtype), epsilon_of(DType::float32)});
    if (drift.share > rounding || is_unrepeatable(drift, name)) return divergence;
    usual = std::max(usual, drift.share);
  }
  return std::nullopt;
}

// A wrong gradient spoils those of earlier layers, so the fault is at or after the last of them.
std::optional<Origin> last_reader_of(const std::set<size_t>& gradients,
                                     const Recording& recording) {
  const size_t inputs = recording.facts.at(Role::input).size();
  std::set<std::string> unread;
  for (const size_t index : gradients) {
    unread.insert(index < inputs ? fmt::format("x{}", index)
                                 : recording.parameter_names.at(index - inputs));
  }
  std::optional<Origin> origin;
  for (const RecordedCall& call : recording.calls) {
    for (const std::string& operand : call.operands) {
      if (unread.erase(operand) > 0) origin = call.origin;
    }
  }
  return origin;
}

bool strays_in(const Run& run) {
  return std::ranges::any_of(run.strays, [&](const auto& stray) {
    const auto& output = run.traced.at(Role::output).at(stray.first.index);
    return output && is_unrepeatable(stray.second, output->dtype);
  });
}

}  // namespace

Imported with_options(Imported imported, const CompilerOptions& options) {
  for (auto* programs : {&imported.programs, &imported.variations, &imported.outlines}) {
    for (Program& program : *programs) program.options = options;
  }
  return imported;
}

WrittenCase::WrittenCase(Workers& workers, const CaseFile& file, const Imported& imported,
                         std::string name, std::vector<std::string> keywords)
    : workers_(workers),
      file_(file),
      imported_(imported),
      name_(std::move(name)),
      use_{file.traits.is_random, file.traits.has_harness, std::move(keywords),
           file.traits.changes_only_buffers, freezes(workers.setup().options)} {}

bool WrittenCase::suits(const Target& target) const {
  const Pipeline& pipeline = *target.pipeline;
  if (pipeline.is_in_engine() ||
      file_.recordings[0].device != tensor_device(workers_.environment(target).device))
    return false;
  if (pipeline.is_compiler()) return true;
  // The other tracers promise to take only functions of plain tensors.
  const CaseTraits& traits = file_.traits;
  const bool loses_state =
      traits.changes_state && !(traits.changes_only_buffers && pipeline.promises.holds_buffers);
  return !traits.has_wrapper &&
         (pipeline.role.exposure == Exposure::steps || !(traits.has_objects || loses_state));
}

std::string WrittenCase::addition_for(const Program& outline) const {
  return outline.has_backward() && !imported_.makes_own_tangents ? define_make_tangents(outline)
                                                                 : "";
}

Program WrittenCase::outline_for(Program outline, const Target& target) const {
  // Parameters stay real, and autograd takes no fake gradient for those.
  if (!target.pipeline->role.has_values && file_.traits.is_model) drop_backward(outline);
  return outline;
}

WrittenCase::Outcome WrittenCase::run(const Target& target) {
  std::optional<Outcome> so_far;
  for (const Program& given : imported_.outlines) {
    const Program outline = outline_for(given, target);
    if (const std::optional<Verdict> verdict = unpromised(outline, target)) return {*verdict};
    const Report report = workers_.python().run_case(outline, addition_for(outline), target, use_);
    Outcome outcome{status_of(report, target)};
    Verdict& verdict = outcome.verdict;
    if (!verdict.may_suit_others() || verdict.status == Verdict::Status::skipped) {
      if (!so_far || !so_far->finding) return outcome;
      // What an earlier tangent has shown stands.
      std::ranges::copy(verdict.exempted, std::back_inserter(so_far->verdict.exempted));
      break;
    }
    outcome.strays = std::ranges::any_of(report.runs, strays_in);
    if (so_far) {
      verdict.status = std::min(verdict.status, so_far->verdict.status);
      std::ranges::copy(so_far->verdict.exempted, std::back_inserter(verdict.exempted));
      outcome.finding = so_far->finding;
      outcome.binding = so_far->binding;
    }
    const std::vector<Mismatch> mismatches = find_mismatches(report, target);
    for (const Mismatch& x : mismatches) {
      if (x.site && x.site->role == Role::gradient && !is_metadata(x.kind))
        outcome.wrong_gradients.insert(x.site->index);
    }
    for (const Mismatch& mismatch : mismatches) {
      // Autograd picks other formulas for tensor subclasses, so only a step can show this.
      if (mismatch.phase == Phase::backward && is_metadata(mismatch.kind)) {
        verdict.exempted.push_back(exempted(Exemption::gradient_layout, mismatch));
        continue;
      }
      if (outcome.finding && is_metadata(mismatch.kind)) break;
      outcome.finding = finding_for(mismatch, outline, target);
      const auto shown = std::ranges::find_if(report.runs, [&](const Run& run) {
        return std::ranges::count(find_mismatches(run, target), mismatch.kind, &Mismatch::kind) > 0;
      });
      outcome.binding = shown == report.runs.end() ? 0 : shown - report.runs.begin();
      break;
    }
    // A wrong layout may be only a note, while a tangent in another layout shows harm.
    if (outcome.shows_harm()) return outcome;
    so_far = outcome;
  }
  return so_far.value();
}

Finding WrittenCase::finding_for(const Mismatch& evidence, Program outline,
                                 const Target& target) const {
  if (evidence.phase == Phase::forward) {
    for (Output& output : outline.outputs) output.tangent.reset();
  }
  const std::string addition = addition_for(outline);
  if (!target.pipeline->takes_options()) outline.options.clear();
  const bool has_one_call = outline.calls.size() == 1;
  CaseUse use = use_;
  const Role role = evidence.site.value_or(Site{}).role;
  use.has_harness = use.has_harness || role == Role::state || role == Role::result;
  const OptionalText op = has_one_call ? outline.calls[0].op : OptionalText();
  Finding finding{
      .cause = {op, evidence.kind, WholePipeline{target.pipeline, evidence.phase, name_}},
      .target = target,
      .phase = evidence.phase,
      .evidence = evidence,
      .stage = target.pipeline->words.stage,
      .origin = has_one_call ? file_.recordings[0].calls.at(0).origin : evidence.origin};
  const std::string source = file_.source + (use.has_harness ? file_.harness : "") +
                             (addition.empty() ? "" : "\n\n" + addition);
  finding.subject = Subject(Case{source, std::move(outline), use});
  // It is the user's own code, which gets no dynamic=True.
  finding.form.is_public = true;
  finding.form.compiles_by_default = target.pipeline->is_compiler();
  finding.title = title_of(finding, name_ + " as written");
  return finding;
}

bool WrittenCase::can_be_measured(const Target& target) const {
  const Pipeline& pipeline = *target.pipeline;
  const std::string device = workers_.environment(target).device;
  // A profile allows its backend more error than rounding, and Dynamo alone changes no graph.
  return pipeline.is_compiler() && !pipeline.kin.earlier_backends.empty() &&
         !pipeline.role.only_screens && device != kMockDevice && pipeline.promises.tolerance == 0;
}

LocalTally WrittenCase::measure(const Target& target, const CompilerOptions& options,
                                const std::optional<Edit>& edit) {
  Program outline = imported_.outlines.at(0);
  outline.options = overridden(outline.options, options);
  LocalTally tally;
  for (const GraphCheck& check : workers_.python().measure_case(outline, target, use_, edit))
    tally.add(check);
  return tally;
}

Finding WrittenCase::finding_for(const LocalMismatch& mismatch, const Target& target,
                                 const std::optional<Origin>& call_site) const {
  Finding finding = finding_of(mismatch, target, name_, call_site);
  Program outline = imported_.outlines.at(0);
  drop_backward(outline);
  if (!target.pipeline->takes_options()) outline.options.clear();
  CaseUse use = use_;
  use.has_harness = true;
  finding.subject = Subject(Case{file_.source + file_.harness, std::move(outline), use});
  finding.first_backend = target.pipeline;
  return finding;
}

Finding WrittenCase::located(const Outcome& outcome) {
  Finding finding = outcome.finding.value();
  const Pipeline& pipeline = *finding.target.pipeline;
  if (finding.phase == Phase::backward && !finding.origin)
    finding.origin = last_reader_of(outcome.wrong_gradients, file_.recordings[outcome.binding]);
  if (!pipeline.is_compiler()) return finding;
  finding.first_backend = &pipeline;
  for (const std::string_view name : pipeline.kin.earlier_backends) {
    const std::optional<Finding> earlier = run(Target::of(name, finding.target.dynamic)).finding;
    if (!earlier || earlier->cause.kind != finding.cause.kind) continue;
    finding.first_backend = earlier->target.pipeline;
    finding.stage = earlier->stage;
    break;
  }
  if (info_of(finding.cause.kind)->effect != KindInfo::Effect::wrong_result ||
      finding.phase == Phase::backward)
    return finding;
  const bool is_dynamos = finding.first_backend->kin.earlier_backends.empty();
  const std::string backend = is_dynamos ? "" : finding.first_backend->code.backend;
  if (const auto leap = first_leap(workers_.python().follow_case(outcome.binding, backend))) {
    finding.origin = leap->origin;
    if (leap->op) {
      finding.cause.op = leap->op;
      finding.title = title_of(finding, fmt::format("{} in {} as written", *leap->op, name_));
    }
  }
  return finding;
}

std::vector<Finding> WrittenCase::steps_on_own_values(const Finding& finding,
                                                      const std::set<std::string>& inner,
                                                      const std::filesystem::path& folder) {
  const Target& target = finding.target;
  std::vector<Finding> findings;
  if (target.pipeline->role.exposure != Exposure::steps || is_fatal(finding.cause.kind))
    return findings;
  const Program& outline = imported_.outlines[0];
  const Report steps =
      workers_.python().run_case_steps(outline, addition_for(outline), target, folder);
  for (const Run& run : steps.runs) {
    const std::vector<Mismatch> mismatches = find_mismatches(run, target);
    if (mismatches.empty() || is_metadata(mismatches[0].kind)) continue;
    if (inner.contains(run.step->op) && differs_only_past(1, mismatches)) continue;
    findings.push_back(finding_on_saved_operands(run, mismatches[0], target));
  }
  return findings;
}

std::optional<std::string> WrittenCase::passes(const Finding& finding,
                                               const CompilerOptions& options,
                                               const std::optional<Edit>& edit) {
  const Target& target = finding.target;
  if (finding.local) {
    const LocalTally tally = measure(target, options, edit);
    if (!tally.has_compared() || !tally.gaps().empty() || !tally.mismatches().empty())
      return std::nullopt;
    if (!edit) return "";
  }
  std::string words;
  for (Program outline : imported_.outlines) {
    outline.options = overridden(outline.options, options);
    const Report report =
        workers_.python().run_case(outline, addition_for(outline), target, use_, edit);
    const auto is_harm = [](const Mismatch& x) { return !is_metadata(x.kind); };
    const Verdict verdict = status_of(report, target);
    if (report.runs.empty() || !verdict.is_compared() ||
        std::ranges::any_of(verdict.exempted, &Exempted::leaves_all_values) ||
        std::ranges::any_of(find_mismatches(report, target), is_harm))
      return std::nullopt;
    words = report.runs[0].edit;
    if (finding.local) break;
  }
  return words;
}

std::optional<std::string> WrittenCase::workaround(const Finding& finding,
                                                   const std::optional<Origin>& origin,
                                                   bool rests_on_layout, bool is_inductors) {
  std::vector<std::pair<CompilerOptions, std::optional<Edit>>> tries;
  if (origin && rests_on_layout) {
    for (const char* way : {"reshape", "contiguous", "clone"})
      tries.push_back({{}, Edit{*origin, way}});
  }
  const auto add_options = [&](const std::vector<CompilerOptions>& some) {
    for (const CompilerOptions& options : some) tries.push_back({options, {}});
  };
  const Level level = finding.local ? finding.local->measure.level : Level::ends;
  if (is_inductors && level != Level::kernel) add_options(options_without_a_pass());
  if (is_inductors && level != Level::graph) add_options(options_for_plainer_kernels());
  if (origin) tries.push_back({{}, Edit{*origin, "disable"}});
  const Clock::time_point deadline = Clock::now() + kTimeForWorkaround;
  for (const auto& [options, edit] : tries) {
    if (Clock::now() > deadline && &options != &tries.back().first) continue;
    if (const auto words = passes(finding, options, edit))
      return edit ? *words : fmt::format("give torch.compile options={}", python_dict(options));
  }
  return std::nullopt;
}

}  // namespace stridefuzz
