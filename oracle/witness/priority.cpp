#include "oracle/witness/priority.h"

#include <fmt/format.h>

#include <cmath>

#include "generators/trials.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

// Beyond this, a number among the arguments is there to overflow something.
constexpr double kLargestUsualArgument = 1e12;
constexpr const char* kNeedsSpecialValues =
    "it needs special values, and maintainers ask fuzzers for values in a normal range";

bool is_usual(DType dtype) {
  return is_floating(dtype) || dtype == DType::int64 || dtype == DType::int32 ||
         dtype == DType::boolean;
}

std::optional<DType> rare_dtype_in(const Program& program) {
  std::optional<DType> rare;
  const auto note = [&](std::optional<DType> x) {
    if (x && !is_usual(*x)) rare = x;
  };
  for (const Call& call : program.calls) {
    for_each_arg(call.args, [&](const Arg& x) {
      if (x.kind == Arg::Kind::constant) note(dtype_named(x.text));
    });
  }
  for (const Input& input : program.inputs) note(input.dtype);
  return rare;
}

// Minimising puts random numbers in the place of listed ones wherever the bug stays.
bool needs_special_values(const Program& program) {
  bool has_one =
      has_extreme_values(program) || std::ranges::any_of(program.inputs, [](const Input& x) {
        return !x.among.empty() && is_differentiable(x.dtype);
      });
  for (const Call& call : program.calls) {
    for_each_arg(call.args, [&](const Arg& x) {
      const double number = x.kind == Arg::Kind::real ? x.real : static_cast<double>(x.integer);
      has_one = has_one || !(std::abs(number) <= kLargestUsualArgument) ||
                (number == 0 && std::signbit(number));
    });
  }
  return has_one;
}

bool has_empty_input(const Program& program) {
  return std::ranges::any_of(program.inputs, [&](const Input& x) {
    return std::ranges::count(evaluate(x.sizes, program.bindings.back()), 0) > 0;
  });
}

bool has_strided_out(const Program& program) {
  return std::ranges::any_of(program.calls, [&](const Call& call) {
    if (!has_out_argument(call)) return false;
    const auto out = std::ranges::find(program.inputs, call.operands().back(), &Input::name);
    return out == program.inputs.end() || out->layout != Layout(Arrangement{});
  });
}

std::optional<std::string> why_unusual(const Program& program) {
  if (has_strided_out(program)) return "it needs an out= tensor that is not contiguous";
  if (const std::optional<DType> rare = rare_dtype_in(program)) {
    return fmt::format("it needs {}, and maintainers put complex numbers and rare dtypes last",
                       name_of(*rare));
  }
  if (needs_special_values(program)) return kNeedsSpecialValues;
  if (has_empty_input(program)) return "it needs an empty tensor";
  if (std::ranges::any_of(program.inputs, &Input::neg)) return "it needs a lazily negated tensor";
  return std::nullopt;
}

std::optional<std::string> why_not_wrong(Severity severity) {
  switch (severity) {
    case Severity::wrong_values: return std::nullopt;
    case Severity::crash:
    case Severity::error: return "it fails loudly, and gives no wrong result";
    case Severity::caveat: return "it rests on what PyTorch's docstrings warn against";
    case Severity::precision:
      return "it is within the default tolerances, which PyTorch asks a fuzzer's report to exceed";
    case Severity::missing_check: return "eager rejects the program";
    case Severity::metadata: break;
  }
  return "no wrong result was shown to follow from it";
}

std::optional<std::string> why_low(const Harm& harm) {
  if (auto why = why_not_wrong(harm.severity)) return why;
  if (auto why = why_unusual(harm.program)) return why;
  if (harm.is_beyond_numbers) return kNeedsSpecialValues;
  if (harm.reach == Reach::internal) return "it was shown only through a private API";
  if (harm.reach <= Reach::default_compile || harm.is_in_deployed_mode) return std::nullopt;
  return harm.reach == Reach::option ? "it needs an option that few people set"
                                     : "it was shown only in a backend or a tracer for debugging";
}

bool is_in_deployed_mode(const Finding& finding) {
  const Program& program = finding.subject.outline();
  // A user's case has the options that the user runs it with.
  const bool is_users = finding.subject.is_case() && !finding.subject.is_scenario();
  if (finding.subject.is_scenario() && finding.subject.as_case().needs_setting) return false;
  return finding.target.pipeline->role.is_deployed &&
         (is_users || (!has_mark(program, &Marks::seeded) && are_deployed(program.options)));
}

}  // namespace

Ranking rank(const Harm& harm) {
  if (const std::optional<std::string> why = why_low(harm)) return {Priority::low, *why};
  return {Priority::high,
          fmt::format("ordinary code gets a wrong result {}{}",
                      harm.reach == Reach::eager             ? "in eager mode"
                      : harm.reach == Reach::default_compile ? "under default torch.compile"
                                                             : "in a mode that people deploy",
                      harm.is_simulated ? ", on a simulated GPU" : "")};
}

Ranking rank(const Finding& finding) {
  const Finding shown = finding.witness ? finding.as_witnessed() : finding;
  // A scenario is ranked as a call with its literals would be. A user's values are ordinary.
  Program program = shown.subject.is_case() ? Program() : shown.subject.program();
  if (shown.subject.is_case()) program.calls = {{.args = shown.subject.as_case().literals}};
  const bool is_generated = !shown.subject.is_case();
  return rank(Harm{finding.severity(), finding.reach(),
                   is_in_deployed_mode(finding) || is_in_deployed_mode(shown), finding.is_simulated,
                   program, is_generated && !std::isfinite(shown.evidence.exact.value_or(0))});
}

}  // namespace stridefuzz
