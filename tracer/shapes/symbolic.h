#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "program/layout.h"

namespace stridefuzz::tracer {

class Bound;
class ShapeEnv;

// Sorted numbers of atoms, with repeats for powers.
using Monomial = boost::container::small_vector<uint32_t, 6>;
// Sorted by monomial, with no coefficient of zero.
using Polynomial = boost::container::small_vector<std::pair<Monomial, int64_t>, 2>;

// A polynomial that is not a constant. Equal polynomials are one Expr.
struct Expr {
  ShapeEnv* env = nullptr;
  const Polynomial* terms = nullptr;
  std::optional<int64_t> least;  // A lower bound under every binding, if one is evident.
  std::optional<int64_t> least_without_ones;  // And under those in which no symbol is 1.
  bool guarded[2] = {};                       // By ShapeEnv::Test.
};

// An integer that may depend on the inputs' sizes. Its hint is its value while tracing.
//
// Comparing Syms answers by the hints and records a guard, unless the answer is the same under
// every binding. So whatever code decides from Syms holds for every binding that meets the guards.
class Sym {
 public:
  Sym(int64_t constant = 0) : hint_(constant) {}

  int64_t hint() const { return hint_; }
  bool is_constant() const { return expr_ == nullptr; }
  ShapeEnv* env() const { return expr_->env; }  // It must not be a constant.
  // The same expression. This records nothing.
  bool is(const Sym& other) const { return expr_ == other.expr_ && hint_ == other.hint_; }
  // Guards that it equals its hint.
  int64_t specialise() const;
  std::string text() const;

  friend Sym operator+(const Sym& left, const Sym& right);
  friend Sym operator*(const Sym& left, const Sym& right);
  friend Sym operator/(const Sym& left, const Sym& right);  // Rounds down, as Python does.
  friend bool operator==(const Sym& left, const Sym& right);
  friend bool operator>=(const Sym& left, const Sym& right);
  friend Sym smaller(const Sym& left, const Sym& right);

 private:
  friend class ShapeEnv;
  friend class Bound;

  Sym(int64_t hint, Expr* expr) : hint_(hint), expr_(expr) {}
  Polynomial terms() const;
  bool surely_exceeds(const Sym& other) const;

  int64_t hint_;
  Expr* expr_ = nullptr;
};

inline Sym operator-(const Sym& left, const Sym& right) { return left + right * -1; }
inline Sym operator%(const Sym& left, const Sym& right) { return left - left / right * right; }
inline bool operator<=(const Sym& left, const Sym& right) { return right >= left; }
inline bool operator<(const Sym& left, const Sym& right) { return !(left >= right); }
inline bool operator>(const Sym& left, const Sym& right) { return !(right >= left); }

// These need no guard.
inline bool is_evidently(const Sym& left, const Sym& right) { return left.is(right); }
Sym smaller(const Sym& left, const Sym& right);
inline Sym larger(const Sym& left, const Sym& right) { return left + right - smaller(left, right); }

using Syms = boost::container::small_vector<Sym, 6>;

// Where a symbol's value is read from.
struct Source {
  enum class Part : uint8_t { size, stride, offset };

  size_t input = 0;
  Part part = Part::size;
  size_t dim = 0;
};

// What polynomials are made of: a symbol, or a formula that is no polynomial, such as a quotient.
struct Atom {
  // Nothing where it has no value.
  using Formula = std::function<std::optional<int64_t>(const Bound&)>;

  std::string name;
  int64_t hint = 0;
  std::optional<Source> source;
  Formula formula;
};

struct Guard {
  std::function<bool(const Bound&)> holds;
  std::function<std::string()> text;
  std::string asked_by;
};

// The values of all atoms under one binding.
class Bound {
 public:
  int64_t operator()(const Sym& sym) const;
  Ints operator()(const Syms& syms) const;
  bool has_ones() const { return has_ones_; }  // Whether a symbol is 1.

 private:
  friend class ShapeEnv;
  Ints atoms_;
  bool has_ones_ = false;
};

// The symbols and guards of one trace. It must outlive their Syms.
class ShapeEnv {
 public:
  // Sizes 0 and 1 change what broadcasts and what is contiguous, so while tracing they are
  // constants. A later binding may give a symbol the value 1.
  static constexpr int64_t kLeastHint = 2;

  // While one lives, comparisons take for granted that no symbol is 1. So what is decided then
  // must hold anyway, or be checked under a binding that has ones.
  class Oblivious {
   public:
    explicit Oblivious(ShapeEnv& env) : env_(env) { ++env_.oblivious_; }
    Oblivious(const Oblivious&) = delete;
    Oblivious& operator=(const Oblivious&) = delete;
    ~Oblivious() { --env_.oblivious_; }

   private:
    ShapeEnv& env_;
  };

  ShapeEnv() = default;
  ShapeEnv(const ShapeEnv&) = delete;
  ShapeEnv& operator=(const ShapeEnv&) = delete;

  Sym new_symbol(std::string name, int64_t hint, std::optional<Source> source);
  // The name must spell the formula, since one name is one atom.
  Sym derived(std::string name, int64_t hint, Atom::Formula formula);
  // Returns nothing if the inputs break a guard, and then says which in `why_not`.
  std::optional<Bound> bind(std::span<const Geometry> inputs, std::string* why_not = nullptr) const;
  void add_guard(std::function<bool(const Bound&)> holds, std::function<std::string()> text);

  const std::vector<Atom>& atoms() const { return atoms_; }
  std::vector<Guard>& guards() { return guards_; }

  // Names what is running when a guard is added.
  std::function<std::string()> asker;

 private:
  enum class Test : uint8_t { is_zero, is_not_negative };

  friend class Sym;
  friend Sym operator+(const Sym& left, const Sym& right);
  friend Sym operator*(const Sym& left, const Sym& right);
  friend Sym operator/(const Sym& left, const Sym& right);
  friend bool operator==(const Sym& left, const Sym& right);
  friend bool operator>=(const Sym& left, const Sym& right);

  Sym intern(Polynomial terms, int64_t hint);
  Sym quotient(const Sym& left, const Sym& right);
  std::optional<int64_t> lower_bound(const Polynomial& polynomial, bool has_ones) const;
  static bool decide(const Sym& value, Test test);

  std::vector<Atom> atoms_;
  std::vector<Guard> guards_;
  std::map<Polynomial, Expr> exprs_;
  int oblivious_ = 0;
};

}  // namespace stridefuzz::tracer
