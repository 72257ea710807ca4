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

  Term() = default;
  Term(Rewriter* owner, Argument argument) : rewriter(owner), arg(std::move(argument)) {}
  Term(int literal) : arg(Argument::of_integer(literal)) {}
  Term(double literal) : arg(Argument::of_real(literal)) {}

  explicit operator bool() const { return arg.is_given(); }
  const Meta& meta() const;  // A number's has no dimensions.
  const Syms& sizes() const { return meta().sizes; }
  int64_t rank() const { return meta().rank(); }
};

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
  Term reshape(const Term& x, const Syms& sizes);

  // Appends the primitives, with `results` written to the node's own. False if that cannot be done.
  bool finish(const Terms& results, Nodes& into);

  const Graph& graph() const { return graph_; }

 private:
  Term append(decltype(Node::op) op, Arguments args, Meta meta, ValueId base = kNoValue);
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

Term apply(kernels::Op op, std::initializer_list<Term> operands);

inline Term operator-(const Term& x) { return apply(kernels::Op::neg, {x}); }
inline Term operator+(const Term& x, const Term& y) { return apply(kernels::Op::add, {x, y}); }
inline Term operator-(const Term& x, const Term& y) { return apply(kernels::Op::sub, {x, y}); }
inline Term operator/(const Term& x, const Term& y) { return apply(kernels::Op::div, {x, y}); }
inline Term operator<(const Term& x, const Term& y) { return apply(kernels::Op::less, {x, y}); }
inline Term operator<=(const Term& x, const Term& y) {
  return apply(kernels::Op::less_equal, {x, y});
}
Term operator*(const Term& x, const Term& y);  // A factor that is 1, or not given, is left out.

inline Term exp(const Term& x) { return apply(kernels::Op::exp, {x}); }
inline Term log(const Term& x) { return apply(kernels::Op::log, {x}); }
inline Term sqrt(const Term& x) { return apply(kernels::Op::sqrt, {x}); }
inline Term maximum(const Term& x, const Term& y) { return apply(kernels::Op::maximum, {x, y}); }
inline Term minimum(const Term& x, const Term& y) { return apply(kernels::Op::minimum, {x, y}); }
inline Term where(const Term& condition, const Term& x, const Term& y) {
  return apply(kernels::Op::where, {condition, x, y});
}
inline Term plus_if_given(const Term& x, const Term& bias) { return bias ? x + bias : x; }

// These keep the reduced dimensions.
inline Term sum(const Term& x, Dims dims) {
  return x.rewriter->reduce(kernels::Reduction::sum, x, dims);
}
inline Term amax(const Term& x, Dims dims) {
  return x.rewriter->reduce(kernels::Reduction::maximum, x, dims);
}
Term count(const Term& x, Dims dims);
inline Term mean(const Term& x, Dims dims) { return sum(x, dims) / count(x, dims); }

inline Term reshape(const Term& x, const Syms& sizes) {
  return x ? x.rewriter->reshape(x, sizes) : x;
}
Term unsqueeze(const Term& x, int64_t dim);  // `dim` counts from the end: -1 appends.

}  // namespace stridefuzz::tracer
