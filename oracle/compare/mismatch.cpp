#include "oracle/compare/mismatch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "program/operators.h"

namespace stridefuzz {
namespace {

using Effect = KindInfo::Effect;

// Where a tensor differs in several ways, the earliest here is the one reported. A new kind is an
// enumerator, a row here, the comparison that finds it, and the expression by which a repro shows
// it. Its name goes into ids, so it never changes.
constexpr auto kKinds = std::to_array<KindInfo>({
    {Kind::crash, "crash", Effect::ends_process, "crashes"},
    {Kind::hang, "hang", Effect::ends_process, "hangs"},
    {Kind::error, "error", Effect::raises, "raises an error where eager runs"},
    {Kind::escape, "escape", Effect::wrong_result, "bakes a real tensor into its graph", "Escape"},
    {Kind::shape, "shape", Effect::wrong_result, "gives other sizes than eager", "ShapeMismatch"},
    {Kind::dtype, "dtype", Effect::wrong_result, "gives another dtype than eager", "DtypeMismatch"},
    {Kind::value, "value", Effect::wrong_result, "gives other values than eager"},
    {Kind::alias, "alias", Effect::wrong_metadata, "gives other aliasing than eager"},
    {Kind::stride, "stride", Effect::wrong_metadata, "gives other strides than eager",
     "StrideMismatch"},
    {Kind::offset, "offset", Effect::wrong_metadata, "gives another storage offset than eager",
     "OffsetMismatch"},
});

void sort_gravest_first(std::vector<Mismatch>& mismatches) {
  std::ranges::stable_sort(mismatches, {}, [](const Mismatch& x) { return info_of(x.kind); });
}

// Autograd gives this error no type of its own.
bool changes_saved_tensor(const Error& error) {
  return error.message.find("modified by an inplace operation") != std::string::npos;
}

template <typename Shown>
Mismatch differing(Kind kind, const Shown& eager, const Shown& traced) {
  return {.kind = kind, .eager = fmt::format("{}", eager), .traced = fmt::format("{}", traced)};
}

std::optional<Mismatch> compare_contents(const TensorFacts& eager, const TensorFacts& traced,
                                         const Values* values) {
  if (eager.geometry.sizes != traced.geometry.sizes) {
    return differing(Kind::shape, eager.geometry.sizes, traced.geometry.sizes);
  }
  if (eager.dtype != traced.dtype) return differing(Kind::dtype, eager.dtype, traced.dtype);
  const auto wrong = values != nullptr ? find_wrong_element(*values, eager.dtype) : std::nullopt;
  if (!wrong) return std::nullopt;
  Mismatch mismatch = differing(Kind::value, fmt::format("{:.6g}", wrong->eager),
                                fmt::format("{:.6g}", wrong->traced));
  mismatch.distance = std::isfinite(wrong->traced) ? std::abs(wrong->traced - wrong->eager) : 1;
  // A repro has one tolerance for all elements: the loosest that still shows the bug clearly.
  mismatch.tolerance = std::max(wrong->tolerance, mismatch.distance / 4);
  mismatch.exact = values->references.front()[wrong->index];
  return mismatch;
}

bool same_stride_order(const Geometry& left, const Geometry& right) {
  for (size_t i = 0; i < left.sizes.size(); ++i) {
    for (size_t j = 0; j < left.sizes.size(); ++j) {
      if (left.sizes[i] > 1 && left.sizes[j] > 1 && left.strides[i] > 0 &&
          left.strides[i] < left.strides[j] && right.strides[i] > right.strides[j]) {
        return false;
      }
    }
  }
  return true;
}

std::optional<Mismatch> compare_layouts(const TensorFacts& eager, const TensorFacts& traced,
                                        bool only_order) {
  if (eager.geometry.numel() == 0) return std::nullopt;
  // Where only the order is promised, a view may come back as a tensor of its own.
  const bool is_own_tensor = only_order && eager.alias <= traced.alias;
  if (is_own_tensor && same_stride_order(eager.geometry, traced.geometry)) return std::nullopt;
  if (eager.alias != traced.alias && !is_own_tensor) {
    const bool eager_shares = eager.alias < traced.alias;
    Mismatch mismatch = differing<std::string_view>(Kind::alias, eager_shares ? "shared" : "a copy",
                                                    eager_shares ? "a copy" : "shared");
    mismatch.other_alias = std::min(eager.alias, traced.alias);
    return mismatch;
  }
  if (!same_significant_strides(eager.geometry, traced.geometry)) {
    return differing(Kind::stride, eager.geometry.strides, traced.geometry.strides);
  }
  if (eager.geometry.offset != traced.geometry.offset) {
    return differing(Kind::offset, eager.geometry.offset, traced.geometry.offset);
  }
  return std::nullopt;
}

bool is_scratch(const Run& run, Site site) {
  return run.step && site.role == Role::output &&
         facts_of(run.step->op).scratch_results.contains(site.index);
}

std::optional<Mismatch> compare_site(const Run& run, Site site, const Target& target) {
  const auto& eager = run.eager.at(site.role)[site.index];
  const auto& traced = run.traced.at(site.role)[site.index];
  if (!eager || !traced) {
    // Kernels are free to compute a result that nobody asked for, or to leave it out.
    if (eager.has_value() == traced.has_value() || run.step || site.role != Role::output) return {};
    return differing<std::string_view>(Kind::shape, eager ? "a tensor" : "None",
                                       traced ? "a tensor" : "None");
  }
  const auto values = run.values.find(site);
  auto mismatch = compare_contents(
      *eager, *traced,
      values == run.values.end() || !is_repeatable(run) ? nullptr : &values->second);
  if (mismatch) return mismatch;
  const Pipeline& pipeline = *target.pipeline;
  // AOT Autograd restrides tangents on purpose, so the layout of its gradients promises nothing.
  if (site.role == Role::gradient && !pipeline.exposes_nodes()) return std::nullopt;
  if (site.role != Role::output) return compare_layouts(*eager, *traced, /*only_order=*/false);
  const auto& inputs = run.eager.at(Role::input);
  const bool aliases_input = eager->alias < inputs.size();
  if (pipeline.is_functional && aliases_input && inputs[eager->alias]->written) return std::nullopt;
  return compare_layouts(*eager, *traced,
                         pipeline.picks_layouts && eager->is_view && !aliases_input);
}

Signature signature_of(const Error& error) {
  constexpr size_t kLength = 60;
  std::string words;
  int depth = 0;
  for (const unsigned char c : first_line(error).substr(error.type.size())) {
    depth += c == '(' || c == '[' || c == '{' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
    if (depth == 0 && std::isalpha(c) != 0) words += static_cast<char>(c);
  }
  return {error.type, words.substr(0, kLength)};
}

Mismatch mismatch_of_error(const Error& error) {
  const auto* checked = std::ranges::find(kKinds, error.type, &KindInfo::native_error);
  return {.kind = checked == kKinds.end() ? Kind::error : checked->kind,
          .phase = error.phase,
          .eager = "runs",
          .traced = first_line(error),
          .signature = signature_of(error),
          .changes_saved_tensor = changes_saved_tensor(error),
          .call = error.call,
          .raised_at = error.raised_at};
}

// Autograd sees a functional program's write to an input as one more, after the call's own.
bool is_owed_to_write_back(const Error& error, const Run& run, const Target& target) {
  const auto is_written = [](const auto& x) { return x && x->written; };
  return error.phase == Phase::backward && target.pipeline->is_functional &&
         (std::ranges::any_of(run.eager.at(Role::input), is_written) ||
          changes_saved_tensor(error));
}

}  // namespace

const KindInfo* info_of(Kind kind) { return std::ranges::find(kKinds, kind, &KindInfo::kind); }

const Screen& screen() {
  static const Screen kScreen = [] {
    Screen all{.compared_fields = {"geometry", "dtype", "alias"}};
    for (const DType dtype : {DType::float32, DType::float64, DType::float16, DType::bfloat16,
                              DType::complex64, DType::complex128}) {
      all.thresholds[std::string(name_of(dtype))] = threshold_for(dtype);
    }
    return all;
  }();
  return kScreen;
}

bool is_repeatable(const Run& run) {
  return !run.rerun_differs && std::ranges::all_of(run.races, [](const Race& race) {
    return race.writes_one_number || (!race.by_index && has_trait(race.op, OpTrait::fills));
  });
}

std::vector<Mismatch> find_mismatches(const Run& run, const Target& target) {
  std::vector<Mismatch> found;
  if (run.invalid) return found;
  for (const Role role : {Role::value, Role::input, Role::output, Role::gradient}) {
    // A step's outputs say the same as its values.
    if (!run.traced.contains(role) || (run.step && role == Role::value)) continue;
    const auto& traced = run.traced.at(role);
    for (size_t index = 0; index < std::min(traced.size(), run.eager.at(role).size()); ++index) {
      const Site site{role, index};
      auto mismatch = is_scratch(run, site) ? std::nullopt : compare_site(run, site, target);
      if (!mismatch) continue;
      mismatch->site = site;
      if (is_metadata(mismatch->kind)) {
        mismatch->eager_layout = run.eager.at(role)[index]->geometry;
        mismatch->traced_layout = traced[index]->geometry;
      }
      mismatch->phase = role == Role::gradient ? Phase::backward : Phase::forward;
      found.push_back(*mismatch);
    }
  }
  for (const std::optional<Error>& error : {run.survived, run.error}) {
    if (error && !is_refusal(*error, target) && !is_owed_to_write_back(*error, run, target)) {
      found.push_back(mismatch_of_error(*error));
    }
  }
  sort_gravest_first(found);
  return found;
}

std::vector<Mismatch> find_mismatches(const Report& report, const Target& target) {
  std::vector<Mismatch> found;
  if (report.death) found.push_back(mismatch_of(*report.death));
  for (const Run& run : report.runs) {
    std::ranges::move(find_mismatches(run, target), std::back_inserter(found));
  }
  sort_gravest_first(found);
  return found;
}

Mismatch mismatch_of(const Death& death) {
  return {.kind = death.how == Death::How::hang ? Kind::hang : Kind::crash,
          .phase = death.phase,
          .eager = death.side == Side::eager ? death.detail : "runs",
          .traced = death.detail,
          .signature = {.is_out_of_memory = death.how == Death::How::memory},
          .call = death.call};
}

std::optional<std::string> why_canary_missed(const Report& report, const Target& target) {
  std::string outcome = report.death ? report.death->detail : "it agreed with eager";
  for (const Run& run : report.runs) {
    const std::optional<Error>& error = run.invalid ? run.invalid : run.error;
    if (!error && !find_mismatches(run, target).empty()) return std::nullopt;
    if (error) outcome = first_line(*error);
  }
  return fmt::format("{} did not show a planted mismatch ({}), so it would find nothing",
                     target.label(), outcome);
}

std::string first_line(const Error& error) {
  const size_t begin = std::min(error.message.find_first_not_of(" \n"), error.message.size());
  return error.type + ": " + error.message.substr(begin, error.message.find('\n', begin) - begin);
}

bool is_refusal(const Error& error, const Target& target) {
  const auto& [types, phrases] = target.pipeline->refusals;
  // A tracer differentiates every output, also one for which eager's backward would have raised.
  const bool is_premature = error.phase == Phase::forward && changes_saved_tensor(error);
  return is_premature || types.contains(error.type) ||
         std::ranges::any_of(phrases, [&](std::string_view phrase) {
           return error.message.find(phrase) != std::string::npos;
         });
}

}  // namespace stridefuzz
