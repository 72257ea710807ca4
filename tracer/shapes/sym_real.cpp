#include "tracer/shapes/sym_real.h"

#include <array>
#include <cmath>

#include "program/arg.h"

namespace stridefuzz::tracer {
namespace {

double computed(SymReal::Op op, double left, double right) {
  switch (op) {
    case SymReal::Op::add: return left + right;
    case SymReal::Op::sub: return left - right;
    case SymReal::Op::mul: return left * right;
    case SymReal::Op::div: return left / right;
    default: return std::pow(left, right);
  }
}

}  // namespace

// It is kept as it was computed, since simplifying would change the rounding.
struct SymReal::Formula {
  ShapeEnv* env = nullptr;
  std::optional<Sym> integer;  // Or else:
  Op op = Op::add;
  SymReal left;
  SymReal right;
};

SymReal SymReal::of(const Sym& integer) {
  SymReal real(static_cast<double>(integer.hint()));
  if (!integer.is_constant())
    real.formula_ = std::make_shared<Formula>(Formula{integer.env(), integer});
  return real;
}

double SymReal::under(const Bound& bound) const {
  if (is_constant()) return hint_;
  if (formula_->integer) return static_cast<double>(bound(*formula_->integer));
  return computed(formula_->op, formula_->left.under(bound), formula_->right.under(bound));
}

double SymReal::specialise() const {
  [[maybe_unused]] const bool guarded = *this == hint_;
  return hint_;
}

Sym SymReal::truncated() const {
  const auto hint = static_cast<int64_t>(hint_);
  if (is_constant()) return hint;
  return formula_->env->derived("int" + text(), hint, [real = *this](const Bound& bound) {
    return static_cast<int64_t>(real.under(bound));
  });
}

std::string SymReal::text() const {
  constexpr std::array kSigns{" + ", " - ", " * ", " / ", " ** "};
  if (is_constant()) return to_text(Arg(hint_));
  if (formula_->integer) return "float(" + formula_->integer->text() + ")";
  return "(" + formula_->left.text() + kSigns.at(static_cast<size_t>(formula_->op)) +
         formula_->right.text() + ")";
}

SymReal SymReal::with(Op op, const SymReal& right) const {
  SymReal result(computed(op, hint_, right.hint_));
  if (const Formula* symbolic = (is_constant() ? right : *this).formula_.get())
    result.formula_ = std::make_shared<Formula>(Formula{symbolic->env, {}, op, *this, right});
  return result;
}

bool SymReal::decide(const SymReal& left, const char* sign, bool (*test)(double, double),
                     const SymReal& right) {
  const bool outcome = test(left.hint_, right.hint_);
  if (const Formula* symbolic = (left.is_constant() ? right : left).formula_.get()) {
    symbolic->env->add_guard(
        [=](const Bound& bound) { return test(left.under(bound), right.under(bound)) == outcome; },
        [=] { return (outcome ? "" : "not ") + left.text() + sign + right.text(); });
  }
  return outcome;
}

bool operator==(const SymReal& left, const SymReal& right) {
  return SymReal::decide(
      left, " == ", [](double x, double y) { return x == y; }, right);
}

bool operator<(const SymReal& left, const SymReal& right) {
  return SymReal::decide(
      left, " < ", [](double x, double y) { return x < y; }, right);
}

}  // namespace stridefuzz::tracer
