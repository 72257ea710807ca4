#include "oracle/compare/mismatch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <regex>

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
    {Kind::structure, "structure", Effect::wrong_result, "returns other things than eager"},
    {Kind::shape, "shape", Effect::wrong_result, "gives other sizes than eager", "ShapeMismatch"},
    {Kind::dtype, "dtype", Effect::wrong_result, "gives another dtype than eager", "DtypeMismatch"},
    {Kind::device, "device", Effect::wrong_result, "gives a result on another device than eager"},
    {Kind::value, "value", Effect::wrong_result, "gives other values than eager"},
    {Kind::requires_grad, "requires_grad", Effect::wrong_result,
     "gives another requires_grad than eager"},
    {Kind::alias, "alias", Effect::wrong_metadata, "gives other aliasing than eager"},
    {Kind::stride, "stride", Effect::wrong_metadata, "gives other strides than eager",
     "StrideMismatch"},
    {Kind::offset, "offset", Effect::wrong_metadata, "gives another storage offset than eager",
     "OffsetMismatch"},
    {Kind::accepts, "accepts", Effect::misses_error, "runs a call that eager rejects"},
});

void sort_gravest_first(std::vector<Mismatch>& mismatches) {
  std::ranges::stable_sort(mismatches, {}, [](const Mismatch& x) { return info_of(x.kind); });
}

// Autograd gives this error no type of its own.
bool changes_saved_tensor(const Error& error) {
  return error.message.find("modified by an inplace operation") != std::string::npos;
}

// The operator, as in "aten.heaviside", that the error says has no derivative. Autograd gives that
// error no type of its own.
std::optional<std::string> without_derivative(const Error& error) {
  static const std::regex kWordings(
      R"(derivative for aten::(\w+) is not|through (\w+\.\w+)\.\w+ but no autograd formula)");
  std::smatch found;
  if (!std::regex_search(error.message, found, kWordings)) return std::nullopt;
  return found[1].matched ? "aten." + found.str(1) : found.str(2);
}

template <typename Shown>
Mismatch differing(Kind kind, const Shown& eager, const Shown& traced) {
  return {.kind = kind, .eager = fmt::format("{}", eager), .traced = fmt::format("{}", traced)};
}

constexpr double kRootOfLargestFloat = 0x1p64;

// An operand whose square is infinite counts too. The last value is nobody's operand.
bool has_infinite_operand(const Run& run) {
  const auto& values = run.eager.at(Role::value);
  return !values.empty() && std::any_of(values.begin(), values.end() - 1, [](const auto& x) {
    return x && x->range && std::max(-(*x->range)[0], (*x->range)[1]) >= kRootOfLargestFloat;
  });
}

// Enough significant digits to show how the two numbers differ.
int digits_between(double left, double right) {
  const double share = std::abs(left - right) / std::abs(left);
  return share < 1e-4 ? std::min(17, 3 - static_cast<int>(std::log10(std::max(share, 1e-17)))) : 6;
}

std::optional<Mismatch> difference_in_values(const Run& run, Site site, const std::string& dtype,
                                             double promised) {
  const auto drift = run.drifts.find(site);
  const bool drifts = drift != run.drifts.end();
  // With the same seed the two may well agree, which says little.
  if (drifts && is_unrepeatable(drift->second, dtype)) return Mismatch{.kind = Kind::value};
  const auto values = run.values.find(site);
  if (values == run.values.end()) return std::nullopt;
  const auto [wrong, has_unstable, is_all_unstable, lacks_reference] =
      judge_values(values->second, dtype, drifts ? drift->second.distance : 0,
                   has_infinite_operand(run), promised);
  if (lacks_reference) return Mismatch{.kind = Kind::value, .lacks_reference = true};
  if (!wrong && !has_unstable)
    return promised > 0 ? std::optional(Mismatch{.kind = Kind::value, .is_tolerated = true})
                        : std::nullopt;
  if (!wrong)
    return Mismatch{.kind = Kind::value, .is_unstable = true, .is_all_unstable = is_all_unstable};
  const int digits = digits_between(wrong->eager, wrong->traced);
  Mismatch mismatch = differing(Kind::value, fmt::format("{:.{}g}", wrong->eager, digits),
                                fmt::format("{:.{}g}", wrong->traced, digits));
  mismatch.is_slight = wrong->is_slight;
  mismatch.relative_tolerance = wrong->relative_tolerance;
  const double distance = std::abs(wrong->traced - wrong->eager);
  mismatch.distance = std::isfinite(distance) ? distance : 1;
  mismatch.is_nan = std::isnan(wrong->traced);
  // A repro has one tolerance for all elements: the loosest that still shows the bug clearly.
  const bool is_integer = !is_differentiable(dtype_named(dtype).value_or(DType::float32));
  mismatch.tolerance = is_integer ? 0 : std::max(wrong->tolerance, mismatch.distance / 4);
  const std::vector<Numbers>& references = values->second.references;
  if (!references.empty()) mismatch.exact = references.front()[wrong->index];
  return mismatch;
}

void add_differences_in_layout(std::vector<Mismatch>& found, const TensorFacts& eager,
                               const TensorFacts& traced) {
  const auto add = [&](Mismatch mismatch) {
    mismatch.eager_layout = eager.geometry;
    mismatch.traced_layout = traced.geometry;
    mismatch.other_alias = std::min(eager.alias, traced.alias);
    found.push_back(std::move(mismatch));
  };
  // PyTorch's own checks pass an empty tensor, and any stride of a dimension of size 1.
  if (eager.geometry.numel() == 0) return;
  if (eager.alias != traced.alias) {
    const bool eager_shares = eager.alias < traced.alias;
    add(differing<std::string_view>(Kind::alias, eager_shares ? "shared" : "a copy",
                                    eager_shares ? "a copy" : "shared"));
  }
  if (!same_significant_strides(eager.geometry, traced.geometry)) {
    add(differing(Kind::stride, eager.geometry.strides, traced.geometry.strides));
  }
  if (eager.geometry.offset != traced.geometry.offset) {
    add(differing(Kind::offset, eager.geometry.offset, traced.geometry.offset));
  }
}

// The gravest first.
std::vector<Mismatch> differences_at(const Run& run, Site site, const Target& target) {
  static const std::optional<TensorFacts> kMissing;
  const auto& eager = run.eager.at(site.role)[site.index];
  const auto& row = run.traced.at(site.role);
  const auto& traced = site.index < row.size() ? row[site.index] : kMissing;
  if (!eager && !traced) return {};
  if (!eager || !traced) {
    Mismatch mismatch = differing<std::string_view>(Kind::shape, eager ? "a tensor" : "None",
                                                    traced ? "a tensor" : "None");
    mismatch.lacks_tensor = true;
    return {mismatch};
  }
  if (eager->geometry.sizes != traced->geometry.sizes) {
    return {differing(Kind::shape, eager->geometry.sizes, traced->geometry.sizes)};
  }
  if (eager->dtype != traced->dtype) return {differing(Kind::dtype, eager->dtype, traced->dtype)};
  std::vector<Mismatch> found;
  if (eager->device != traced->device)
    found.push_back(differing(Kind::device, eager->device, traced->device));
  // An intermediate may well hold anything for a while, as one from empty() does.
  const bool matters =
      target.pipeline->role.has_values && (site.role != Role::value || run.values.contains(site));
  if (auto mismatch = matters ? difference_in_values(run, site, eager->dtype,
                                                     target.pipeline->promises.tolerance)
                              : std::nullopt)
    found.push_back(*mismatch);
  if (target.pipeline->keeps_autograd() && eager->requires_grad != traced->requires_grad &&
      (site.role == Role::output || site.role == Role::input)) {
    found.push_back(differing<std::string_view>(Kind::requires_grad,
                                                eager->requires_grad ? "True" : "False",
                                                traced->requires_grad ? "True" : "False"));
  }
  add_differences_in_layout(found, *eager, *traced);
  return found;
}

// Where the results do not pair off, comparing them one by one would say nothing more.
std::optional<Mismatch> difference_in_structure(const Run& run) {
  const auto traced = run.traced.find(Role::output);
  const size_t results = traced == run.traced.end() ? 0 : run.eager.at(Role::output).size();
  std::optional<Mismatch> mismatch;
  if (run.structures) {
    mismatch = differing(Kind::structure, run.structures->eager, run.structures->traced);
    mismatch->site = {Role::result};
  } else if (results > 0 && traced->second.size() > results) {
    mismatch = differing(Kind::shape, fmt::format("{} results", results),
                         fmt::format("{} results", traced->second.size()));
    mismatch->site = {Role::output, results - 1};
  }
  return mismatch;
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
          .message = error.message,
          .signature = signature_of(error),
          .error_bases = error.bases,
          .changes_saved_tensor = changes_saved_tensor(error),
          .detached_outputs = error.outputs,
          .without_derivative = without_derivative(error),
          .call = error.call,
          .raised_at = error.raised_at,
          .origin = error.origin};
}

}  // namespace

std::span<const KindInfo> kind_table() { return kKinds; }

const KindInfo* info_of(Kind kind) { return std::ranges::find(kKinds, kind, &KindInfo::kind); }

Screen screen_for(const Target& target, std::string_view device) {
  static const Screen kScreen = [] {
    Screen all{.compared_fields = {"geometry", "dtype", "device", "alias"}};
    for (const DType dtype : {DType::float32, DType::float64, DType::float16, DType::bfloat16,
                              DType::complex64, DType::complex128}) {
      all.thresholds[std::string(name_of(dtype))] = threshold_for(dtype);
    }
    return all;
  }();
  Screen screen = kScreen;
  screen.least_noise = noise_for(target.pipeline->promises.tolerance);
  screen.may_flush_denormals = target.pipeline->runs_triton_on(device);
  if (target.pipeline->keeps_autograd()) screen.compared_fields.emplace_back("requires_grad");
  return screen;
}

Comparison compare(const Run& run, const Target& target, const Program& program) {
  Comparison found;
  if (run.invalid && run.accepts == true) {
    found.mismatches.push_back({.kind = Kind::accepts,
                                .eager = first_line(*run.invalid),
                                .traced = "runs",
                                .signature = signature_of(*run.invalid),
                                .call = run.invalid->call});
  }
  const auto counts = [&](const Mismatch& mismatch) {
    const std::optional<Exempted> use = exempted({mismatch, run, target, program});
    if (use) found.exempted.push_back(*use);
    if (!use) found.mismatches.push_back(mismatch);
    return !use;
  };
  // With an output cut off from autograd, wrong gradients follow, and say nothing more.
  const bool lacks_root =
      run.survived && counts(mismatch_of_error(*run.survived)) && !run.survived->outputs.empty();
  const std::optional<Mismatch> in_structure = difference_in_structure(run);
  if (in_structure) counts(*in_structure);
  for (const auto& [role, traced] : run.traced) {
    if (run.step && role == Role::value) continue;  // A step's outputs say the same.
    if (lacks_root && role == Role::gradient) continue;
    if (in_structure && role == Role::output) continue;
    // A pipeline may hide its nodes, and their gradients, but none of its results.
    const size_t all = run.eager.at(role).size();
    const size_t shown = role == Role::output ? all : std::min(traced.size(), all);
    for (size_t index = 0; index < shown; ++index) {
      for (Mismatch& mismatch : differences_at(run, {role, index}, target)) {
        mismatch.site = {role, index};
        mismatch.phase = role == Role::gradient ? Phase::backward : Phase::forward;
        if (counts(mismatch)) break;
      }
    }
  }
  if (run.error) counts(mismatch_of_error(*run.error));
  for (const std::string& why : run.unjudged)
    found.exempted.push_back({Exemption::no_finite_difference, why, why});
  for (const std::string& op : run.ops_without_law)
    found.exempted.push_back({Exemption::no_law, op, op});
  if (run.has_summed_gradient && target.pipeline->role.has_values)
    found.exempted.push_back({Exemption::summed_gradient});
  if (run.skips_backward) found.exempted.push_back({.why = Exemption::frozen, .is_partial = true});
  sort_gravest_first(found.mismatches);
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
  // The machine's speed decides which limit a runaway computation meets first, so both are one
  // kind.
  return {.kind = death.how == Death::How::crash ? Kind::crash : Kind::hang,
          .phase = death.phase,
          .eager = death.side == Side::eager ? death.detail : "runs",
          .traced = death.detail,
          .is_out_of_memory = death.how == Death::How::memory,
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

}  // namespace stridefuzz
