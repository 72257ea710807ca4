#include "tracer/shapes/symbolic.h"

#include <algorithm>

#include "program/arg.h"

namespace stridefuzz::tracer {
namespace {

// Slices pass the largest integer for "to the end", and arithmetic on it may wrap.
int64_t wrapping_sum(int64_t left, int64_t right) {
  return static_cast<int64_t>(static_cast<uint64_t>(left) + static_cast<uint64_t>(right));
}
int64_t wrapping_product(int64_t left, int64_t right) {
  return static_cast<int64_t>(static_cast<uint64_t>(left) * static_cast<uint64_t>(right));
}

void add_term(Polynomial& terms, const Monomial& monomial, int64_t coefficient) {
  const auto at = std::ranges::lower_bound(
      terms, monomial, std::less(), [](const auto& term) -> auto& { return term.first; });
  if (at == terms.end() || at->first != monomial) {
    if (coefficient != 0) terms.emplace(at, monomial, coefficient);
  } else if ((at->second = wrapping_sum(at->second, coefficient)) == 0) {
    terms.erase(at);
  }
}

// Returns nothing unless `divisor` divides it.
std::optional<Monomial> divided(const Monomial& monomial, const Monomial& divisor) {
  if (!std::ranges::includes(monomial, divisor)) return std::nullopt;
  Monomial rest;
  std::set_difference(monomial.begin(), monomial.end(), divisor.begin(), divisor.end(),
                      std::back_inserter(rest));
  return rest;
}

std::string operand_text(const Sym& sym) {
  const std::string text = sym.text();
  return text.find_first_of(" *") == std::string::npos ? text : "(" + text + ")";
}

}  // namespace

Polynomial Sym::terms() const {
  if (expr_ != nullptr) return *expr_->terms;
  return hint_ == 0 ? Polynomial{} : Polynomial{{Monomial{}, hint_}};
}

bool Sym::surely_exceeds(const Sym& other) const {
  return expr_ != nullptr && other.is_constant() &&
         (expr_->env->oblivious_ > 0 ? expr_->least_without_ones : expr_->least) > other.hint_;
}

int64_t Sym::specialise() const {
  [[maybe_unused]] const bool guarded = *this == hint_;
  return hint_;
}

std::string Sym::text() const {
  if (is_constant()) return std::to_string(hint_);
  std::string text;
  for (auto term = expr_->terms->rbegin(); term != expr_->terms->rend(); ++term) {
    const auto& [monomial, coefficient] = *term;
    text += coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    std::string factors = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (factors == "1" && !monomial.empty()) factors.clear();
    for (const uint32_t atom : monomial) {
      factors += (factors.empty() ? "" : "*") + expr_->env->atoms()[atom].name;
    }
    text += factors;
  }
  return text;
}

Sym operator+(const Sym& left, const Sym& right) {
  const int64_t hint = wrapping_sum(left.hint_, right.hint_);
  if (left.is_constant() && right.is_constant()) return hint;
  if (left.is(0) || right.is(0)) return left.is(0) ? right : left;
  Polynomial sum = left.terms();
  for (const auto& [monomial, coefficient] : right.terms()) add_term(sum, monomial, coefficient);
  return (left.is_constant() ? right : left).expr_->env->intern(std::move(sum), hint);
}

Sym operator*(const Sym& left, const Sym& right) {
  const int64_t hint = wrapping_product(left.hint_, right.hint_);
  if (left.is_constant() && right.is_constant()) return hint;
  if (left.is(1) || right.is(1)) return left.is(1) ? right : left;
  Polynomial product;
  const Polynomial right_terms = right.terms();
  for (const auto& [first, first_coefficient] : left.terms()) {
    for (const auto& [second, second_coefficient] : right_terms) {
      Monomial both;
      std::merge(first.begin(), first.end(), second.begin(), second.end(),
                 std::back_inserter(both));
      add_term(product, both, wrapping_product(first_coefficient, second_coefficient));
    }
  }
  return (left.is_constant() ? right : left).expr_->env->intern(std::move(product), hint);
}

Sym operator/(const Sym& left, const Sym& right) {
  const int64_t hint = apply_arithmetic(left.hint_, "//", right.hint_);
  if (left.is_constant() && right.is_constant()) return hint;
  if (left.is(right)) return 1;
  ShapeEnv& env = *(left.is_constant() ? right : left).expr_->env;
  const Polynomial divisor = right.terms();
  Polynomial result;
  for (const auto& [monomial, coefficient] : left.terms()) {
    const std::optional<Monomial> rest = divided(monomial, divisor[0].first);
    if (divisor.size() > 1 || !rest || coefficient % divisor[0].second != 0) {
      return env.quotient(left, right);
    }
    add_term(result, *rest, coefficient / divisor[0].second);
  }
  return env.intern(std::move(result), hint);
}

bool operator==(const Sym& left, const Sym& right) {
  if (left.expr_ == right.expr_) return left.hint_ == right.hint_;
  if (left.surely_exceeds(right) || right.surely_exceeds(left)) return false;
  const Sym difference = left.hint_ >= right.hint_ ? left - right : right - left;
  return !difference.surely_exceeds(0) && ShapeEnv::decide(difference, ShapeEnv::Test::is_zero);
}

bool operator>=(const Sym& left, const Sym& right) {
  if (left.expr_ == right.expr_) return left.hint_ >= right.hint_;
  if (left.surely_exceeds(right) || right.surely_exceeds(left)) return left.hint_ >= right.hint_;
  const bool holds = left.hint_ >= right.hint_;
  const Sym margin = holds ? left - right : right - left - 1;
  if (!margin.surely_exceeds(-1)) ShapeEnv::decide(margin, ShapeEnv::Test::is_not_negative);
  return holds;
}

Sym smaller(const Sym& left, const Sym& right) {
  const auto [low, high] =
      left.hint_ <= right.hint_ ? std::pair(left, right) : std::pair(right, left);
  const Sym margin = high - low;
  if (margin.is_constant() || margin.surely_exceeds(-1)) return low;
  return margin.env()->derived(
      "min(" + low.text() + ", " + high.text() + ")", low.hint_,
      [left, right](const Bound& bound) { return std::min(bound(left), bound(right)); });
}

int64_t Bound::operator()(const Sym& sym) const {
  if (sym.is_constant()) return sym.hint();
  int64_t sum = 0;
  for (const auto& [monomial, coefficient] : *sym.expr_->terms) {
    int64_t product = coefficient;
    for (const uint32_t atom : monomial) product = wrapping_product(product, atoms_[atom]);
    sum = wrapping_sum(sum, product);
  }
  return sum;
}

Ints Bound::operator()(const Syms& syms) const {
  Ints values(syms.size());
  std::ranges::transform(syms, values.begin(), [this](const Sym& sym) { return (*this)(sym); });
  return values;
}

Sym ShapeEnv::new_symbol(std::string name, int64_t hint, std::optional<Source> source) {
  atoms_.push_back({std::move(name), hint, source});
  return intern({{Monomial{static_cast<uint32_t>(atoms_.size() - 1)}, 1}}, hint);
}

Sym ShapeEnv::derived(std::string name, int64_t hint, Atom::Formula formula) {
  auto atom = std::ranges::find(atoms_, name, &Atom::name);
  if (atom == atoms_.end())
    atom = atoms_.insert(atom, {std::move(name), hint, std::nullopt, std::move(formula)});
  return intern({{Monomial{static_cast<uint32_t>(atom - atoms_.begin())}, 1}}, hint);
}

Sym ShapeEnv::quotient(const Sym& left, const Sym& right) {
  return derived("(" + operand_text(left) + "//" + operand_text(right) + ")",
                 apply_arithmetic(left.hint(), "//", right.hint()),
                 [=](const Bound& bound) -> std::optional<int64_t> {
                   if (bound(right) == 0) return std::nullopt;
                   return apply_arithmetic(bound(left), "//", bound(right));
                 });
}

Sym ShapeEnv::intern(Polynomial terms, int64_t hint) {
  if (terms.empty() || (terms.size() == 1 && terms[0].first.empty())) return hint;
  const auto [entry, is_new] = exprs_.try_emplace(std::move(terms));
  if (is_new)
    entry->second = {this, &entry->first, lower_bound(entry->first, /*has_ones=*/true),
                     lower_bound(entry->first, /*has_ones=*/false)};
  return {hint, &entry->second};
}

// Each negative term is set off against a positive multiple of it: 3*a*b - a is at least 2*a, or
// without ones 5*a.
std::optional<int64_t> ShapeEnv::lower_bound(const Polynomial& polynomial, bool has_ones) const {
  Polynomial terms(polynomial.begin(), polynomial.end());
  constexpr int64_t kTooLarge = int64_t{1} << 32;
  constexpr size_t kHighestDegree = 24;
  const auto least_of = [&](size_t degree) { return int64_t{1} << (has_ones ? 0 : degree); };
  for (const auto& [monomial, coefficient] : terms) {
    const auto is_derived = [&](uint32_t atom) { return atoms_[atom].formula != nullptr; };
    if (coefficient > kTooLarge || coefficient < -kTooLarge || monomial.size() > kHighestDegree ||
        std::ranges::any_of(monomial, is_derived)) {
      return std::nullopt;
    }
  }
  for (auto& [monomial, coefficient] : terms) {
    for (auto& [multiple, surplus] : terms) {
      if (coefficient >= 0 || monomial.empty()) break;
      if (surplus <= 0 || !std::ranges::includes(multiple, monomial)) continue;
      coefficient += std::exchange(surplus, 0) * least_of(multiple.size() - monomial.size());
    }
    if (coefficient < 0 && !monomial.empty()) return std::nullopt;
  }
  int64_t least = 0;
  for (const auto& [monomial, coefficient] : terms) {
    least += coefficient * least_of(monomial.size());
  }
  return least;
}

bool ShapeEnv::decide(const Sym& value, Test test) {
  const auto passes = [test](int64_t x) { return test == Test::is_zero ? x == 0 : x >= 0; };
  const bool outcome = passes(value.hint());
  if (!value.is_constant() && !std::exchange(value.expr_->guarded[static_cast<int>(test)], true)) {
    const char* sign =
        test == Test::is_zero ? (outcome ? " == 0" : " != 0") : (outcome ? " >= 0" : " < 0");
    value.env()->add_guard([=](const Bound& bound) { return passes(bound(value)) == outcome; },
                           [=] { return value.text() + sign; });
  }
  return outcome;
}

void ShapeEnv::add_guard(std::function<bool(const Bound&)> holds,
                         std::function<std::string()> text) {
  guards_.push_back({std::move(holds), std::move(text), asker ? asker() : ""});
}

std::optional<Bound> ShapeEnv::bind(std::span<const Geometry> inputs, std::string* why_not) const {
  const auto refuse = [&](const std::string& why) {
    if (why_not != nullptr) *why_not = why;
    return std::nullopt;
  };
  Bound bound;
  for (const Atom& atom : atoms_) {
    int64_t value = atom.hint;
    if (atom.formula) {
      const std::optional<int64_t> computed = atom.formula(bound);
      if (!computed) return refuse("a formula has no value: " + atom.name);
      value = *computed;
    } else if (atom.source) {
      const Geometry& input = inputs[atom.source->input];
      value = atom.source->part == Source::Part::size     ? input.sizes.at(atom.source->dim)
              : atom.source->part == Source::Part::stride ? input.strides.at(atom.source->dim)
                                                          : input.offset;
      if (value == 0) return refuse("a symbol is 0: " + atom.name);
      bound.has_ones_ = bound.has_ones_ || value == 1;
    }
    bound.atoms_.push_back(value);
  }
  for (const Guard& guard : guards_) {
    if (!guard.holds(bound)) return refuse(guard.asked_by + " needed a guard: " + guard.text());
  }
  return bound;
}

}  // namespace stridefuzz::tracer
