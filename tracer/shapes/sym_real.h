#pragma once

#include <memory>

#include "tracer/shapes/symbolic.h"

namespace stridefuzz::tracer {

// A float that may depend on the inputs' sizes, as 1 / sqrt(n) does. Comparisons record guards.
class SymReal {
 public:
  enum class Op : uint8_t { add, sub, mul, div, pow };

  SymReal(double constant = 0) : hint_(constant) {}
  static SymReal of(const Sym& integer);

  double hint() const { return hint_; }
  bool is_constant() const { return formula_ == nullptr; }
  double under(const Bound& bound) const;
  // Guards that it equals its hint.
  double specialise() const;
  Sym truncated() const;
  std::string text() const;

  SymReal with(Op op, const SymReal& right) const;
  friend bool operator==(const SymReal& left, const SymReal& right);
  friend bool operator<(const SymReal& left, const SymReal& right);

 private:
  struct Formula;

  static bool decide(const SymReal& left, const char* sign, bool (*test)(double, double),
                     const SymReal& right);

  double hint_;
  std::shared_ptr<const Formula> formula_;
};

}  // namespace stridefuzz::tracer
