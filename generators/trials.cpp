#include "generators/trials.h"

#include <algorithm>
#include <cmath>

#include "generators/evaluator.h"
#include "generators/op_table.h"
#include "generators/special_values.h"
#include "program/operators.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

// Those up to `own_numbers` suit every operator.
enum class TrialValues : uint8_t {
  usual,
  negative,
  positive,
  fractions,
  integers,  // Most programs are exact on these.
  ties,
  sparse,
  halves,
  own_numbers,
  large,
  constant,
  tiny,
  special
};

constexpr double kLargestTiny = 3e-4;
constexpr int kSpecialTrials = 4;
constexpr int kDrawnValues = 12;
constexpr int kTrialsOfSizes = 14;
constexpr int64_t kMostElementsInTrial = 1 << 16;
// Around the widths of vectors, of tiles, and of what is unrolled.
const std::vector<int64_t> kTrialSizes{2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 64, 67};

using TrialNumbers = std::vector<double>;

TrialNumbers hundredths(Dice& dice, int64_t low, int64_t high) {
  TrialNumbers numbers;
  for (const int64_t x : dice.several(kDrawnValues, low, high))
    numbers.push_back(static_cast<double>(x) / 100);
  return numbers;
}

// A comparison or a clamp bends at the program's own scalars, and an activation at these others.
TrialNumbers numbers_in(const Program& program) {
  std::set<double> numbers{0, 1, 3, -3, 6};
  for (const Call& call : program.calls) {
    for (const Arg& given : call.args) {
      const Arg& arg = given.without_keyword();
      const double x = arg.kind == Arg::Kind::real ? arg.real : static_cast<double>(arg.integer);
      if (std::abs(x) >= kLeastPositive && std::abs(x) <= 100) numbers.insert({x, -x});
    }
  }
  return {numbers.begin(), numbers.end()};
}

TrialNumbers numbers_for(TrialValues kind, bool is_whole, const Program& program, Dice& dice) {
  switch (kind) {
    case TrialValues::negative: return hundredths(dice, is_whole ? -900 : -300, -60);
    case TrialValues::positive: return hundredths(dice, 60, is_whole ? 900 : 400);
    case TrialValues::fractions: return hundredths(dice, -95, 95);
    case TrialValues::integers: return {-4, -3, -2, -1, 1, 2, 3, 4, 6};
    case TrialValues::ties: return {-1, 0, 1};
    case TrialValues::sparse: return {0, 0, 0, 0, 0, 2, -1};
    case TrialValues::halves: return {-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 2};
    case TrialValues::own_numbers: return numbers_in(program);
    case TrialValues::large: return {-100, -37, -21, -9, 8, 22, 32, 64, 100};
    case TrialValues::tiny:
      return is_whole ? TrialNumbers{0, 1} : TrialNumbers{1e-4, -kLargestTiny, 2e-6};
    case TrialValues::constant: return {dice.one_of({1.0, 0.0, -2.0})};
    default: return hundredths(dice, is_whole ? -2000 : -300, is_whole ? 2000 : 300);
  }
}

// A divisor may be negative too, unless the operator has to be given what it was drawn with.
Args among_for(TrialValues kind, const Input& input, bool is_tame, const Program& program,
               Dice& dice) {
  if (kind == TrialValues::special) return special_values(dice, input.dtype, input.positive);
  if (input.dtype == DType::boolean)
    return dice.one_of<Args>({{0, 1}, {1, 0, 1}, {0, 0, 0, 1}, {1, 1, 1, 0}, {0}, {1}});
  const bool is_whole = !is_differentiable(input.dtype) && !is_float8(input.dtype);
  const bool has_sign = !(input.positive && is_tame) &&
                        (!is_whole || integer_range({.dtype = input.dtype}).first < 0);
  Args among;
  for (double x : numbers_for(kind, is_whole, program, dice)) {
    x = has_sign ? x : std::abs(x);
    x = is_whole ? std::round(x) : x;
    if (x == 0 && input.positive) x = 1;
    among.push_back(is_whole ? Arg(static_cast<int64_t>(x)) : Arg(x));
  }
  return among;
}

// The values that flow into a call which passes the test.
template <typename Test>
std::set<std::string> flowing_into(const Program& program, const Test& test) {
  std::set<std::string> names;
  const auto is_among = [&](const std::string& x) { return names.contains(x); };
  for (auto call = program.calls.rbegin(); call != program.calls.rend(); ++call) {
    if (test(*call) || std::ranges::any_of(call->results, is_among))
      std::ranges::copy(call->operands(), std::inserter(names, names.end()));
  }
  return names;
}

bool has_table_trait(const Call& call, int traits) {
  return !family_of(call.op).ops.empty() && (op_named(call.op).traits & traits) != 0;
}

bool is_unknown_call(const Call& call) {
  return is_custom(call) ||
         (is_in(FamilyKind::from_schemas, call.op) && has_table_trait(call, kTameOperands));
}

// Eager refuses sizes that do not agree, but these operators and inputs would not notice.
bool takes_other_sizes(const Program& program) {
  const auto is_bound = [](const Input& x) {
    return x.distinct || x.at_first || !x.values.empty() ||
           std::holds_alternative<ExplicitStrides>(x.layout);
  };
  const auto trusts_sizes = [](const Call& x) {
    return is_unknown_call(x) || is_backward_kernel(x.op) || has_table_trait(x, kFixedOperands);
  };
  return std::ranges::none_of(program.inputs, is_bound) &&
         std::ranges::none_of(program.calls, trusts_sizes);
}

class TrialMaker {
 public:
  TrialMaker(const Program& program, Dice& dice)
      : program_(program),
        dice_(dice),
        tame_(flowing_into(program, [](auto& x) { return has_table_trait(x, kTameOperands); })),
        unknown_(flowing_into(program, is_unknown_call)) {}

  // Without a kind, each input gets one of its own.
  Program with_values(std::optional<TrialValues> kind) {
    Program trial = program_;
    trial.bindings = {program_.bindings.back()};
    for (Input& input : trial.inputs) {
      // An integer may be an index or a count to a kernel that nobody here has read.
      if (input.below || input.number || !input.shares.empty() || !input.values.empty() ||
          !input.among.empty() || (unknown_.contains(input.name) && !is_floating(input.dtype)))
        continue;
      const bool is_tame = tame_.contains(input.name);
      TrialValues own = kind ? *kind : any_up_to(TrialValues::constant);
      if (is_tame && own > TrialValues::own_numbers) own = any_up_to(TrialValues::own_numbers);
      input.among = among_for(own, input, is_tame, program_, dice_);
      input.positive = false;
    }
    if (program_.bindings.size() > 1) trial.bindings.insert(trial.bindings.begin(), first());
    return trial;
  }

  // A bound of indices never shrinks, since some other size may be their number.
  std::optional<Program> with_sizes() {
    Binding sizes = first();
    for (auto& [symbol, size] : sizes) {
      const auto has_it = [name = Size(symbol)](const Input& x) {
        return std::ranges::count(x.sizes, name) > 0;
      };
      if (std::ranges::none_of(program_.inputs, has_it) || dice_.chance(25)) continue;
      const bool may_shrink =
          std::ranges::none_of(program_.inputs, [](const Input& x) { return x.below.has_value(); });
      size = std::max(dice_.one_of(kTrialSizes), may_shrink ? 0 : size);
    }
    Program trial = program_;
    trial.bindings = {first(), sizes};
    const auto is_large = [&](const Input& x) {
      return geometry_of(x.sizes, x.layout, sizes).numel() > kMostElementsInTrial;
    };
    if (sizes == first() || std::ranges::any_of(trial.inputs, is_large)) return std::nullopt;
    return trial;
  }

 private:
  const Binding& first() const { return program_.bindings[0]; }

  TrialValues any_up_to(TrialValues last) {
    return static_cast<TrialValues>(dice_.between(0, static_cast<int64_t>(last)));
  }

  const Program& program_;
  Dice& dice_;
  const std::set<std::string> tame_;
  const std::set<std::string> unknown_;
};

}  // namespace

std::vector<Program> trials_of(const Program& program, int count, bool varies_sizes, Dice& dice) {
  if (has_mark(program, &Marks::rejected)) return {};
  TrialMaker maker(program, dice);
  std::vector<Program> trials;
  const auto add = [&](const std::optional<Program>& trial) {
    if (trial && trial->inputs == program.inputs &&
        trial->bindings.back() == program.bindings.back())
      return;
    if (trial && !validate(*trial) && std::ranges::count(trials, *trial) == 0)
      trials.push_back(*trial);
  };
  if (varies_sizes && takes_other_sizes(program)) {
    for (int i = 0; i < std::min(count, kTrialsOfSizes); ++i) add(maker.with_sizes());
  }
  const int extreme = count >= kEveryTrial ? 1 + kSpecialTrials : 0;
  const Ints kinds = dice.permutation(static_cast<int64_t>(TrialValues::tiny));
  for (int i = 0; i < count - extreme; ++i) {
    add(maker.with_values(i < std::ssize(kinds) ? std::optional(static_cast<TrialValues>(kinds[i]))
                                                : std::nullopt));
  }
  for (int i = 0; i < extreme; ++i)
    add(maker.with_values(i == 0 ? TrialValues::tiny : TrialValues::special));
  return trials;
}

bool has_extreme_values(const Program& program) {
  const auto is_extreme = [](const Arg& x) {
    const double size =
        std::abs(x.kind == Arg::Kind::real ? x.real : static_cast<double>(x.integer));
    return !(size <= kLargestModerate) || (size > 0 && size <= kLargestTiny);
  };
  return std::ranges::any_of(
      program.inputs, [&](const Input& x) { return std::ranges::any_of(x.among, is_extreme); });
}

}  // namespace stridefuzz
