#pragma once

#include <functional>
#include <initializer_list>
#include <unordered_map>

#include "tracer/graph.h"

// The language that decomposition rules are written in.
//
// A rule reads like the formula. It computes in one precision, on contiguous temporaries, and says
// nothing of dtypes or layouts: decompose() writes each result as eager was seen to. A result may
// be left for broadcasting, or with its reduced dimensions still there.
namespace stridefuzz::tracer {

class Rewriter;

// A tensor or a number in a formula.
struct Term {
  Rewriter* rewriter = nullptr;  // Null for a literal.
  Argument arg;
  // A place or a truth value. Arithmetic among these and integers is exact, in any rule.
  bool is_index = false;

  Term() = default;
  Term(Rewriter* owner, Argument argument) : rewriter(owner), arg(std::move(argument)) {}
  Term(int literal) : arg(Argument::of_integer(literal)) {}
  Term(double literal) : arg(Argument::of_real(literal)) {}

  explicit operator bool() const { return arg.is_given(); }
  const Meta& meta() const;  // A number's has no dimensions.
  const Syms& sizes() const { return meta().sizes; }
  int64_t rank() const { return meta().rank(); }
};

// Eager casts a factor such as alpha to an integer tensor's dtype first. Such a call is left to it.
inline bool truncates(const Term& tensor, const Term& factor) {
  if (tensor.meta().dtype == DType::boolean && factor.arg.kind == Argument::Kind::integer)
    return !factor.arg.integer.is_constant() || factor.arg.integer.hint() != 1;
  return !is_differentiable(tensor.meta().dtype) && factor.arg.kind == Argument::Kind::real;
}

using Terms = std::vector<Term>;
using Dims = uint32_t;  // A bit for each dimension.

// The dimensions from `first` up to `end`.
constexpr Dims dims_between(int64_t first, int64_t end) { return (1U << end) - (1U << first); }

// One application of a rule to one node.
class Rewriter {
 public:
  Rewriter(Graph& graph, const Node& node);

  // The node's arguments, by name or position.
  Term operator[](std::string_view name) { return {this, node_.arg(name)}; }
  Term at(size_t position) { return {this, node_.args.at(position)}; }
  bool flag(std::string_view name) const { return node_.arg(name).integer != 0; }
  Term number(const Sym& value) { return {this, Argument::of_integer(value)}; }

  Term pointwise(kernels::Op op, std::initializer_list<Term> operands);
  Term reduce(kernels::Reduction reduction, const Term& x, Dims dims);
  Term view(const Term& x, Syms sizes, Syms strides);
  Term view(const Term& x, Meta meta);
  Term reshape(const Term& x, const Syms& sizes);
  Term scan(kernels::Reduction reduction, const Term& x, int64_t dim);
  // The regions are views of a contiguous tensor of these sizes, and must cover it.
  Term assemble(const Syms& sizes, const std::vector<std::pair<Meta, Term>>& pieces);
  Term gather(const Term& source, const Term& index, const Sym& step, const Sym& bound);
  // `base` may be a number. The source is broadcast to the index.
  Term scatter(const Syms& sizes, const Term& base, int64_t dim, const Term& index,
               const Term& source, std::optional<kernels::Reduction> reduction);
  // The indices from 0 up to `size`, with so many dimensions of size 1 after theirs.
  Term positions(const Sym& size, int64_t trailing = 0);

  // Appends the primitives, with `results` written to the node's own. False if that cannot be done.
  bool finish(const Terms& results, Nodes& into);

  const Graph& graph() const { return graph_; }
  // The dimension of `of` that the call's `dim` names.
  int64_t axis_in(const Meta& of) const { return of.axis(node_.arg("dim").integer.specialise()); }
  const Node& node() const { return node_; }
  const Syms& result_sizes() const { return graph_.meta(node_.results[0]).sizes; }

 private:
  Term append(decltype(Node::op) op, Arguments args, Meta meta, ValueId base = kNoValue);
  // Its result is contiguous, and an index if `x` is.
  Term append_like(const Term& x, decltype(Node::op) op, Arguments args, const Syms& sizes);
  kernels::Precision precision_of(const Term& x) const {
    return x.is_index ? kernels::Precision::int64 : precision_;
  }
  bool is_contiguous_temporary(const Term& x) const;

  Graph& graph_;
  const Node& node_;
  const ValueId first_temporary_;
  kernels::Precision precision_ = kernels::Precision::int64;
  Nodes nodes_;
  // The formula needs floats and has integers, or reads an empty tensor, for which ATen has special
  // cases.
  bool unfit_ = false;
};

// Returning no terms declines, and the node runs as the ATen operator.
using Rule = std::function<Terms(Rewriter&)>;

class RuleTable {
 public:
  // Names are as in the operator table: "relu", "add.Tensor".
  void add(std::initializer_list<std::string_view> names, const Rule& rule);
  const Rule* find(const std::string& schema_name) const;
  std::vector<std::string> names() const;

 private:
  std::unordered_map<std::string, Rule> rules_;
};

const RuleTable& rules();
void add_pointwise_rules(RuleTable& table);
void add_activation_rules(RuleTable& table);
void add_reduction_rules(RuleTable& table);
void add_norm_rules(RuleTable& table);
void add_matmul_rules(RuleTable& table);
void add_movement_rules(RuleTable& table);
void add_indexing_rules(RuleTable& table);
void add_spatial_rules(RuleTable& table);
void add_loss_rules(RuleTable& table);

Term apply(kernels::Op op, std::initializer_list<Term> operands);

inline Term operator-(const Term& x) { return apply(kernels::Op::neg, {x}); }
inline Term operator+(const Term& x, const Term& y) { return apply(kernels::Op::add, {x, y}); }
inline Term operator-(const Term& x, const Term& y) { return apply(kernels::Op::sub, {x, y}); }
inline Term operator/(const Term& x, const Term& y) { return apply(kernels::Op::div, {x, y}); }
inline Term operator<(const Term& x, const Term& y) { return apply(kernels::Op::less, {x, y}); }
inline Term operator<=(const Term& x, const Term& y) {
  return apply(kernels::Op::less_equal, {x, y});
}
inline Term equal(const Term& x, const Term& y) { return apply(kernels::Op::equal, {x, y}); }
inline Term differs(const Term& x, const Term& y) { return 1 - equal(x, y); }
Term operator*(const Term& x, const Term& y);  // A factor that is 1, or not given, is left out.

inline Term abs(const Term& x) { return apply(kernels::Op::abs, {x}); }
inline Term quotient(const Term& x, const Term& y) { return apply(kernels::Op::quotient, {x, y}); }
inline Term fmod(const Term& x, const Term& y) { return apply(kernels::Op::fmod, {x, y}); }
inline Term log1p(const Term& x) { return apply(kernels::Op::log1p, {x}); }
inline Term exp(const Term& x) { return apply(kernels::Op::exp, {x}); }
inline Term log(const Term& x) { return apply(kernels::Op::log, {x}); }
inline Term sqrt(const Term& x) { return apply(kernels::Op::sqrt, {x}); }
inline Term maximum(const Term& x, const Term& y) { return apply(kernels::Op::maximum, {x, y}); }
inline Term minimum(const Term& x, const Term& y) { return apply(kernels::Op::minimum, {x, y}); }
inline Term where(const Term& condition, const Term& x, const Term& y) {
  return apply(kernels::Op::where, {condition, x, y});
}
inline Term sign(const Term& x) { return (0 < x) - (x < 0); }
inline Term sigmoid(const Term& x) { return 1 / (1 + exp(-x)); }
inline Term plus_if_given(const Term& x, const Term& bias) { return bias ? x + bias : x; }

// These keep the reduced dimensions.
inline Term sum(const Term& x, Dims dims) {
  return x.rewriter->reduce(kernels::Reduction::sum, x, dims);
}
inline Term amax(const Term& x, Dims dims) {
  return x.rewriter->reduce(kernels::Reduction::maximum, x, dims);
}
inline Term amin(const Term& x, Dims dims) {
  return x.rewriter->reduce(kernels::Reduction::minimum, x, dims);
}
Term count(const Term& x, Dims dims);
inline Term mean(const Term& x, Dims dims) { return sum(x, dims) / count(x, dims); }

inline Term reshape(const Term& x, const Syms& sizes) {
  return x ? x.rewriter->reshape(x, sizes) : x;
}
Term unsqueeze(const Term& x, int64_t dim);  // `dim` counts from the end: -1 appends.
Term expand(const Term& x, const Syms& sizes);
// The elements along `dim` that `index` names, which is broadcast against the other dimensions.
Term take_along(const Term& x, int64_t dim, const Term& index);

inline Term positions_along(const Term& x, int64_t dim) {
  return x.rewriter->positions(x.sizes()[dim], x.rank() - 1 - dim);
}

inline Term as_index(Term x) {
  x.is_index = true;
  return x;
}

}  // namespace stridefuzz::tracer
