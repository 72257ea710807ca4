#include "generators/special_values.h"

#include <limits>

namespace stridefuzz {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

struct FloatLimits {
  double largest;
  double denormal;
};

FloatLimits float_limits_of(DType dtype) {
  switch (dtype) {
    case DType::float16: return {65504, 2e-7};
    case DType::float8_e4m3fn: return {448, 0x1p-9};
    case DType::float8_e5m2: return {57344, 0x1p-16};
    // float64 too, since the references that it is judged by are no wider.
    default: return {3e38, 1e-39};
  }
}

std::pair<int64_t, int64_t> integer_limits_of(DType dtype) {
  switch (dtype) {
    case DType::boolean: return {0, 1};
    case DType::int8: return {INT8_MIN, INT8_MAX};
    case DType::uint8: return {0, UINT8_MAX};
    case DType::int16: return {INT16_MIN, INT16_MAX};
    case DType::uint16: return {0, UINT16_MAX};
    case DType::int32: return {INT32_MIN, INT32_MAX};
    case DType::uint32: return {0, UINT32_MAX};
    case DType::uint64: return {0, INT64_MAX};
    default: return {-INT64_MAX, INT64_MAX};
  }
}

Args special_floats(Dice& dice, DType dtype) {
  const auto [largest, denormal] = float_limits_of(dtype);
  switch (dice.between(0, 9)) {
    case 0: return {0.0, -0.0, 1.0, -1.0};
    case 1: return {-0.0, 0.0, -0.25, 0.25};
    case 2: return {0.5, 1.5, 2.5, -0.5, -1.5, 0.0};       // Ties for rounding.
    case 3: return {1.0, 2.0, 3.0, 6.0, -3.0, -1.0, 0.5};  // Where activations bend.
    case 4: return {kNotANumber, 1.0, -2.0, 0.5, 0.0};
    case 5: return {kInfinity, -kInfinity, 1.0, -2.0, 0.0};
    case 6: return {dice.one_of({0.0, 1.0, -1.0, 0.1, -0.0, kNotANumber, -kInfinity})};
    case 7: return {-0.5, -1.25, -3.0};
    case 8: return {100.0, -100.0, 20.0, -20.0, 1e-4};  // Beyond the range of exp.
    default: return dice.flag() ? Args{largest, -largest, 1.0} : Args{denormal, -denormal, 1e-20};
  }
}

Args special_integers(Dice& dice, DType dtype) {
  const auto [least, most] = integer_limits_of(dtype);
  if (dtype == DType::boolean) return {dice.between(0, 1)};
  switch (dice.between(0, 3)) {
    case 0: return {3, 7, 50, 100};
    case 1: return least < 0 ? Args{-3, -7, -50, -100} : Args{most, most - 1, most / 2 + 1};
    case 2: return {least, most, most - 1, 0, 1};
    default: return {dice.between(least < 0 ? -1 : 0, 1)};
  }
}

bool holds_fractions(DType dtype) { return is_differentiable(dtype) || is_float8(dtype); }

}  // namespace

Args special_values(Dice& dice, DType dtype, bool positive) {
  if (!positive)
    return holds_fractions(dtype) ? special_floats(dice, dtype) : special_integers(dice, dtype);
  if (!holds_fractions(dtype)) return dtype == DType::boolean ? Args{1} : Args{1, 2, 7, 100};
  // Fractions that are not binary make a whole quotient a matter of rounding.
  return dice.flag() ? Args{0.1, 0.2, 0.3, 0.5, 1.0, 3.0} : Args{dice.one_of({1.0, 2.0, 0.1})};
}

Arg special_scalar(Dice& dice, DType dtype) {
  if (dice.flag()) return dice.one_of<Arg>({0, 1, -1, true, 1.0, 0.0});
  if (holds_fractions(dtype))
    return dice.one_of<Arg>({0.1, -0.0, 0.5, 1e5, 1e-10, kInfinity, -kInfinity, kNotANumber});
  const auto [least, most] =
      integer_limits_of(dtype == DType::int64 || dtype == DType::uint64 ? DType::int32 : dtype);
  return dice.one_of<Arg>({most, most + 1, least - 1, 0.5, 1000});
}

int64_t size_at_threshold(Dice& dice) {
  // A check takes longer with each power of two.
  const int64_t power = !dice.chance(35)   ? dice.between(3, 7)
                        : !dice.chance(30) ? dice.between(8, 12)
                                           : dice.between(13, 19);
  const int64_t threshold = int64_t{1} << power;
  return threshold + dice.one_of<int64_t>({0, 1, -1, threshold / 4, threshold / 2 + 3});
}

}  // namespace stridefuzz
