#pragma once

#include <math.h>

#include <limits>

#include "kernels/elements.h"

// What the operators compute, in one place for both devices.
namespace stridefuzz::kernels {

// Integers wrap around, as PyTorch's do.
template <typename Number>
using Wrapping = std::conditional_t<std::is_integral_v<Number>, uint64_t, Number>;

template <typename Number>
SF_PORTABLE Number plus(Number a, Number b) {
  return static_cast<Number>(Wrapping<Number>(a) + Wrapping<Number>(b));
}
template <typename Number>
SF_PORTABLE Number times(Number a, Number b) {
  return static_cast<Number>(Wrapping<Number>(a) * Wrapping<Number>(b));
}
template <typename Number>
SF_PORTABLE Number negated(Number a) {
  return static_cast<Number>(-Wrapping<Number>(a));
}

template <typename Number>
SF_PORTABLE bool is_nan(Number a) {
  return a != a;  // NOLINT(misc-redundant-expression): the one test that both devices have.
}

// A NaN on either side wins.
template <typename Number>
SF_PORTABLE Number greater_of(Number a, Number b) {
  return a > b || is_nan(a) ? a : b;
}
template <typename Number>
SF_PORTABLE Number lesser_of(Number a, Number b) {
  return a < b || is_nan(a) ? a : b;
}

// The processor traps where an integer is divided by 0, or the least one by -1.
template <typename Number>
SF_PORTABLE Number quotient_of(Number a, Number b) {
  if constexpr (std::is_integral_v<Number>) {
    return b == 0 ? 0 : b == -1 ? negated(a) : a / b;
  } else {
    return trunc(a / b);
  }
}
template <typename Number>
SF_PORTABLE Number fmod_of(Number a, Number b) {
  if constexpr (std::is_integral_v<Number>) {
    return b == 0 || b == -1 ? 0 : a % b;
  } else {
    return fmod(a, b);
  }
}

// Replaces x[0] by the results. The branch on `op` is taken once for all `Width` elements.
template <typename N, int Width>
SF_PORTABLE void apply(Op op, N (&x)[kMaxOperands][Width]) {
  const auto each = [&](const auto& formula) {
    SF_UNROLL
    for (int i = 0; i < Width; ++i) x[0][i] = static_cast<N>(formula(x[0][i], x[1][i], x[2][i]));
  };
  switch (op) {
    case Op::copy: return;
    case Op::neg: return each([](N a, N, N) { return negated(a); });
    case Op::abs: return each([](N a, N, N) { return a > 0 ? a : plus(N(0), negated(a)); });
    case Op::add: return each([](N a, N b, N) { return plus(a, b); });
    case Op::sub: return each([](N a, N b, N) { return plus(a, negated(b)); });
    case Op::mul: return each([](N a, N b, N) { return times(a, b); });
    case Op::maximum: return each([](N a, N b, N) { return greater_of(a, b); });
    case Op::minimum: return each([](N a, N b, N) { return lesser_of(a, b); });
    case Op::less: return each([](N a, N b, N) { return a < b; });
    case Op::less_equal: return each([](N a, N b, N) { return a <= b; });
    case Op::equal: return each([](N a, N b, N) { return a == b; });
    case Op::where: return each([](N a, N b, N c) { return a != 0 ? b : c; });
    case Op::quotient: return each([](N a, N b, N) { return quotient_of(a, b); });
    case Op::fmod: return each([](N a, N b, N) { return fmod_of(a, b); });
    default: break;
  }
  if constexpr (std::is_floating_point_v<N>) {
    switch (op) {
      case Op::div: return each([](N a, N b, N) { return a / b; });
      case Op::pow: return each([](N a, N b, N) { return pow(a, b); });
      case Op::floor: return each([](N a, N, N) { return floor(a); });
      case Op::sqrt: return each([](N a, N, N) { return sqrt(a); });
      case Op::exp: return each([](N a, N, N) { return exp(a); });
      case Op::expm1: return each([](N a, N, N) { return expm1(a); });
      case Op::log: return each([](N a, N, N) { return log(a); });
      case Op::log1p: return each([](N a, N, N) { return log1p(a); });
      case Op::sin: return each([](N a, N, N) { return sin(a); });
      case Op::cos: return each([](N a, N, N) { return cos(a); });
      case Op::tanh: return each([](N a, N, N) { return tanh(a); });
      case Op::erf: return each([](N a, N, N) { return erf(a); });
      default: return each([](N a, N b, N) { return atan2(a, b); });
    }
  }
}

template <typename Number>
SF_PORTABLE Number combine(Reduction reduction, Number a, Number b) {
  switch (reduction) {
    case Reduction::sum: return plus(a, b);
    case Reduction::product: return times(a, b);
    case Reduction::maximum: return greater_of(a, b);
    default: return lesser_of(a, b);
  }
}

template <typename Number>
Number identity_of(Reduction reduction) {
  using Limits = std::numeric_limits<Number>;
  switch (reduction) {
    case Reduction::sum: return 0;
    case Reduction::product: return 1;
    case Reduction::maximum: return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    default: return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
}

}  // namespace stridefuzz::kernels
