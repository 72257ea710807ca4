#include "tracer/traced_tensor.h"

#include <c10/core/SymNodeImpl.h>

#include <algorithm>

namespace stridefuzz::tracer {
namespace {

using c10::SymNode;

// A comparison is guarded at once, which may guard more than is needed but never less.
class AnyNode : public c10::SymNodeImpl {
 public:
  bool is_int() override { return false; }
  bool is_bool() override { return false; }
  bool is_float() override { return false; }
  bool has_hint() override { return true; }
  SymNode wrap_int(int64_t value) override;
  SymNode wrap_bool(bool value) override;
  SymNode wrap_float(double value) override;
};

class BoolNode final : public AnyNode {
 public:
  explicit BoolNode(bool value) : value_(value) {}

  bool is_bool() override { return true; }
  bool bool_() override { return value_; }
  bool guard_bool(const char* /*file*/, int64_t /*line*/) override { return value_; }
  std::optional<bool> constant_bool() override { return value_; }
  SymNode sym_and(const SymNode& other) override { return wrap_bool(value_ && other->bool_()); }
  SymNode sym_or(const SymNode& other) override { return wrap_bool(value_ || other->bool_()); }
  SymNode sym_not() override { return wrap_bool(!value_); }
  std::string str() override { return value_ ? "True" : "False"; }

 private:
  bool value_;
};

class FloatNode final : public AnyNode {
 public:
  explicit FloatNode(SymReal real) : real_(std::move(real)) {}

  static SymReal of(const SymNode& node) {
    const auto* ours = dynamic_cast<const FloatNode*>(node.get());
    return ours != nullptr ? ours->real_ : node->guard_float(__FILE__, __LINE__);
  }
  static SymNode make(SymReal real) { return c10::make_intrusive<FloatNode>(std::move(real)); }

  bool is_float() override { return true; }
  double guard_float(const char* /*file*/, int64_t /*line*/) override { return real_.specialise(); }
  SymNode add(const SymNode& other) override { return with(SymReal::Op::add, other); }
  SymNode sub(const SymNode& other) override { return with(SymReal::Op::sub, other); }
  SymNode mul(const SymNode& other) override { return with(SymReal::Op::mul, other); }
  SymNode truediv(const SymNode& other) override { return with(SymReal::Op::div, other); }
  SymNode pow(const SymNode& other) override { return with(SymReal::Op::pow, other); }
  SymNode sym_min(const SymNode& other) override { return make(std::min(real_, of(other))); }
  SymNode sym_max(const SymNode& other) override { return make(std::max(real_, of(other))); }
  SymNode eq(const SymNode& other) override { return wrap_bool(real_ == of(other)); }
  SymNode ne(const SymNode& other) override { return wrap_bool(real_ != of(other)); }
  SymNode lt(const SymNode& other) override { return wrap_bool(real_ < of(other)); }
  SymNode gt(const SymNode& other) override { return wrap_bool(of(other) < real_); }
  SymNode le(const SymNode& other) override { return wrap_bool(!(of(other) < real_)); }
  SymNode ge(const SymNode& other) override { return wrap_bool(!(real_ < of(other))); }
  std::string str() override { return real_.text(); }

 private:
  SymNode with(SymReal::Op op, const SymNode& other) const {
    return make(real_.with(op, of(other)));
  }

  SymReal real_;
};

class IntNode final : public AnyNode {
 public:
  explicit IntNode(Sym sym) : sym_(sym) {}

  static Sym of(const SymNode& node) {
    const auto* ours = dynamic_cast<const IntNode*>(node.get());
    return ours != nullptr ? ours->sym_ : Sym(node->int_());
  }
  static SymNode make(Sym sym) { return c10::make_intrusive<IntNode>(sym); }

  bool is_int() override { return true; }
  int64_t int_() override { return sym_.specialise(); }
  int64_t guard_int(const char* /*file*/, int64_t /*line*/) override { return int_(); }
  std::optional<int64_t> maybe_as_int() override {
    return sym_.is_constant() ? std::optional(sym_.hint()) : std::nullopt;
  }
  SymNode add(const SymNode& other) override { return make(sym_ + of(other)); }
  SymNode sub(const SymNode& other) override { return make(sym_ - of(other)); }
  SymNode mul(const SymNode& other) override { return make(sym_ * of(other)); }
  SymNode floordiv(const SymNode& other) override { return make(sym_ / of(other)); }
  SymNode mod(const SymNode& other) override { return make(sym_ % of(other)); }
  SymNode neg() override { return make(sym_ * -1); }
  SymNode sym_min(const SymNode& other) override { return make(smaller(sym_, of(other))); }
  SymNode sym_max(const SymNode& other) override { return make(larger(sym_, of(other))); }
  SymNode eq(const SymNode& other) override { return wrap_bool(sym_ == of(other)); }
  SymNode ne(const SymNode& other) override { return wrap_bool(sym_ != of(other)); }
  SymNode lt(const SymNode& other) override { return wrap_bool(sym_ < of(other)); }
  SymNode le(const SymNode& other) override { return wrap_bool(sym_ <= of(other)); }
  SymNode gt(const SymNode& other) override { return wrap_bool(sym_ > of(other)); }
  SymNode ge(const SymNode& other) override { return wrap_bool(sym_ >= of(other)); }
  SymNode sym_float() override { return FloatNode::make(SymReal::of(sym_)); }
  SymNode clone() override { return make(sym_); }
  std::string str() override { return sym_.text(); }

 private:
  Sym sym_;
};

SymNode AnyNode::wrap_int(int64_t value) { return IntNode::make(value); }
SymNode AnyNode::wrap_bool(bool value) { return c10::make_intrusive<BoolNode>(value); }
SymNode AnyNode::wrap_float(double value) { return FloatNode::make(value); }

}  // namespace

c10::SymInt sym_int(const Sym& sym) {
  return sym.is_constant() ? c10::SymInt(sym.hint()) : c10::SymInt(IntNode::make(sym));
}

SymReal sym_of(const c10::SymFloat& real) {
  return real.is_symbolic() ? FloatNode::of(real.toSymNodeImpl()) : real.expect_float();
}

Sym sym_of(const c10::SymInt& integer) {
  const std::optional<int64_t> constant = integer.maybe_as_int();
  return constant ? Sym(*constant) : IntNode::of(integer.toSymNode());
}

}  // namespace stridefuzz::tracer
