#include "fuzz/search/themes.h"

namespace stridefuzz {
namespace {

constexpr int kCallsOfKernels = 16;
constexpr int kCallsOfNumerics = 6;

void add_rare_dtypes(Policy& policy) {
  even_out_dtypes(policy);
  policy.dtypes.insert(policy.dtypes.end(),
                       {{DType::int8, 2}, {DType::uint8, 2}, {DType::int16, 1}});
}

void add_shell_dtypes(Policy& policy) {
  for (auto& entry : policy.dtypes) entry.second *= 2;
  for (const DType dtype :
       {DType::uint16, DType::uint32, DType::uint64, DType::float8_e4m3fn, DType::float8_e5m2})
    policy.dtypes.emplace_back(dtype, 1);
}

}  // namespace

void even_out_dtypes(Policy& policy) {
  constexpr int kEvenWeight = 7;
  for (auto& [dtype, weight] : policy.dtypes) weight = std::min(weight, kEvenWeight);
}

std::vector<Theme> theme_turns(const std::vector<Target>& targets, const Policy& policy) {
  using enum Theme;
  std::vector<Theme> turns{idioms,   writes,  values,   regions,   numerics, arguments,
                           aliasing, sizes,   idioms,   numbers,   writes,   schemas,
                           values,   regions, inputs,   aliasing,  random,   writes,
                           sizes,    idioms,  numerics, arguments, regions,  numbers,
                           idioms,   writes,  schemas,  aliasing,  rejected};
  const auto any_target = [&](const auto& test) {
    return std::ranges::any_of(targets, [&](const Target& x) { return test(*x.pipeline); });
  };
  const bool has_compiler = any_target([](const Pipeline& x) { return x.is_compiler(); });
  const bool has_values = any_target([](const Pipeline& x) { return x.has_values; });
  std::erase_if(turns, [&](Theme theme) {
    const bool needs_compiler = theme == regions || theme == random || theme == inputs ||
                                theme == rejected || theme == numbers;
    const bool keeps_operators = theme == arguments || theme == values || theme == sizes;
    return (needs_compiler && !has_compiler) ||
           ((theme == values || theme == sizes || theme == numerics) && !has_values) ||
           (!policy.ops.empty() && !keeps_operators);
  });
  return turns;
}

Policy with_theme(Theme theme, Policy policy) {
  Variety& variety = policy.variety;
  policy.long_program_percent = 0;
  policy.usual_max_calls = std::max(policy.min_calls, 3);
  policy.view_percent /= 2;
  policy.marks_percent /= 3;
  switch (theme) {
    case Theme::plain:
    case Theme::pattern:
    case Theme::schemas: break;
    case Theme::kernels:
      variety.arguments = 20;
      policy.usual_max_calls = std::min(kCallsOfKernels, policy.max_calls);
      policy.view_percent = policy.marks_percent = policy.alias_percent = 0;
      policy.empty_percent = 0;
      policy.reuse_percent = 20;
      policy.backward_percent /= 2;
      std::erase_if(policy.layouts, [](auto& x) { return x.first == LayoutClass::contiguous; });
      break;
    case Theme::numerics:
      variety = {.arguments = 30, .special_values = 60};
      policy.usual_max_calls = std::min(kCallsOfNumerics, policy.max_calls);
      policy.view_percent = policy.marks_percent = policy.alias_percent = 0;
      policy.reuse_percent = policy.size_one_percent = policy.empty_percent = 0;
      policy.backward_percent /= 2;
      policy.wide_percent = 40;
      policy.ranks = {{1, 3}, {2, 2}};
      policy.layouts = {{LayoutClass::contiguous, 1}};
      add_rare_dtypes(policy);
      policy.dtypes.insert(policy.dtypes.end(), {{DType::float32, 10}, {DType::boolean, 2}});
      break;
    case Theme::writes:
      variety.writes = 85;
      policy.extra_output_percent *= 3;
      policy.marks_percent *= 3;
      break;
    case Theme::arguments:
      variety.arguments = 90;
      policy.empty_percent = 4;
      add_rare_dtypes(policy);
      add_shell_dtypes(policy);
      break;
    case Theme::values:
      variety = {.arguments = 10, .special_values = 80, .idioms = policy.ops.empty() ? 15 : 0};
      policy.size_one_percent = policy.empty_percent = 0;
      policy.reuse_percent = 60;
      policy.dtypes.insert(policy.dtypes.end(),
                           {{DType::int8, 4}, {DType::uint8, 4}, {DType::int32, 4}});
      break;
    case Theme::sizes:
      variety = {.special_values = 40, .large_size = 70};
      policy.max_elements = int64_t{1} << 22;
      policy.ranks = {{2, 3}, {1, 3}, {3, 2}, {4, 1}};
      add_rare_dtypes(policy);
      break;
    case Theme::idioms:
      variety.idioms = 85;
      policy.wide_percent = 15;
      break;
    case Theme::aliasing:
      variety = {.arguments = 30, .probes = 100};
      policy.backward_percent /= 3;
      break;
    case Theme::numbers: variety.numbers = 85; break;
    case Theme::regions: variety.regions = 85; break;
    case Theme::random: variety.random = 80; break;
    case Theme::inputs:
      variety = {.subclasses = 50, .other_first_call = 50};
      policy.alias_percent *= 2;
      break;
    case Theme::rejected: variety.rejected = 100; break;
  }
  return policy;
}

}  // namespace stridefuzz
