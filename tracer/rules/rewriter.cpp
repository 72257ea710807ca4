#include "tracer/rules/rewriter.h"

#include <algorithm>

#include "program/program.h"

namespace stridefuzz::tracer {
namespace {

DType dtype_with(kernels::Precision precision) {
  return precision == kernels::Precision::int64     ? DType::int64
         : precision == kernels::Precision::float32 ? DType::float32
                                                    : DType::float64;
}

int64_t numel_hint(const Meta& meta) {
  int64_t product = 1;
  for (const Sym& size : meta.sizes) product *= size.hint();
  return product;
}

bool same_size_hints(const Meta& left, const Meta& right) {
  return std::ranges::equal(left.sizes, right.sizes, {}, &Sym::hint, &Sym::hint);
}

}  // namespace

const Meta& Term::meta() const {
  static const Meta kNumber;
  return arg.kind == Argument::Kind::value ? rewriter->graph().meta(arg) : kNumber;
}

Rewriter::Rewriter(Graph& graph, const Node& node)
    : graph_(graph), node_(node), first_temporary_(static_cast<ValueId>(graph.values.size())) {
  const auto widen = [&](ValueId id) {
    if (id != kNoValue) precision_ = std::max(precision_, exact_precision(graph.meta(id).dtype));
  };
  for_each_value(node.args, widen);
  std::ranges::for_each(node.results, widen);
  if (std::ranges::count(node.args, Argument::Kind::real, &Argument::kind) > 0) {
    precision_ = std::max(precision_, kernels::Precision::float32);
  }
}

Term Rewriter::append(decltype(Node::op) op, Arguments args, Meta meta, ValueId base) {
  for_each_value(args, [&](ValueId operand) { unfit_ = unfit_ || is_empty(graph_.meta(operand)); });
  const ValueId id = graph_.add_value(std::move(meta), base);
  nodes_.push_back({std::move(op), std::move(args), {id}});
  return {this, Argument::of_value(id)};
}

Term Rewriter::pointwise(kernels::Op op, std::initializer_list<Term> operands) {
  unfit_ = unfit_ || (op >= kernels::Op::div && precision_ == kernels::Precision::int64);
  Syms sizes;
  Arguments args;
  args.reserve(operands.size());
  for (const Term& operand : operands) {
    sizes = broadcast(sizes, operand.sizes());
    args.push_back(operand.arg);
  }
  return append(PointwisePrim{op, precision_}, std::move(args),
                contiguous(dtype_with(precision_), sizes));
}

Term Rewriter::reduce(kernels::Reduction reduction, const Term& x, Dims dims) {
  Syms sizes = x.sizes();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if ((dims >> dim & 1) != 0) sizes[dim] = 1;
  }
  return append(ReducePrim{reduction, precision_, dims}, {x.arg},
                contiguous(dtype_with(precision_), sizes));
}

Term Rewriter::view(const Term& x, Syms sizes, Syms strides) {
  return append(ViewPrim{}, {x.arg},
                {x.meta().dtype, std::move(sizes), std::move(strides), x.meta().offset},
                x.arg.value);
}

bool Rewriter::is_contiguous_temporary(const Term& x) const {
  return x.arg.value >= first_temporary_ && graph_.values[x.arg.value].storage == x.arg.value;
}

Term Rewriter::reshape(const Term& x, const Syms& sizes) {
  const Term dense = is_contiguous_temporary(x) ? x : pointwise(kernels::Op::copy, {x});
  return view(dense, sizes, contiguous(dense.meta().dtype, sizes).strides);
}

bool Rewriter::finish(const Terms& results, Nodes& into) {
  if (results.empty() || unfit_) return false;
  for (size_t i = 0; i < node_.results.size(); ++i) {
    const ValueId target = node_.results[i];
    if (target == kNoValue) continue;
    const Meta& recorded = graph_.meta(target);
    Term result = is_empty(recorded) ? Term(0) : results.at(i);
    if (!result) return false;
    // Hints can tell these cases apart, since which sizes are 1 is the same under every binding.
    const bool has_its_sizes = same_size_hints(result.meta(), recorded);
    if (has_its_sizes && node_.results.size() == 1 && is_contiguous_temporary(result) &&
        nodes_.back().results[0] == result.arg.value) {
      nodes_.back().results[0] = target;
      continue;
    }
    if (!has_its_sizes && result.rank() > 0 && numel_hint(result.meta()) == numel_hint(recorded)) {
      result = reshape(result, recorded.sizes);
    }
    nodes_.push_back({PointwisePrim{kernels::Op::copy, precision_}, {result.arg}, {target}});
  }
  std::ranges::move(nodes_, std::back_inserter(into));
  return true;
}

void RuleTable::add(std::initializer_list<std::string_view> names, const Rule& rule) {
  for (const std::string_view name : names) rules_[aten_schema_name(name)] = rule;
}

const Rule* RuleTable::find(const std::string& schema_name) const {
  const auto found = rules_.find(schema_name);
  return found == rules_.end() ? nullptr : &found->second;
}

std::vector<std::string> RuleTable::names() const {
  std::vector<std::string> all;
  all.reserve(rules_.size());
  for (const auto& entry : rules_) all.push_back(entry.first);
  return all;
}

Term apply(kernels::Op op, std::initializer_list<Term> operands) {
  const auto* owned =
      std::ranges::find_if(operands, [](const Term& x) { return x.rewriter != nullptr; });
  return owned->rewriter->pointwise(op, operands);
}

Term operator*(const Term& x, const Term& y) {
  const auto is_neutral = [](const Term& factor) {
    return !factor || (factor.arg.kind == Argument::Kind::integer && factor.arg.integer.is(1));
  };
  return is_neutral(y) ? x : is_neutral(x) ? y : apply(kernels::Op::mul, {x, y});
}

Term count(const Term& x, Dims dims) {
  Sym product = 1;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if ((dims >> dim & 1) != 0) product = product * x.sizes()[dim];
  }
  return x.rewriter->number(product);
}

Term unsqueeze(const Term& x, int64_t dim) {
  Meta meta = x.meta();
  meta.sizes.insert(meta.sizes.end() + dim + 1, 1);
  meta.strides.insert(meta.strides.end() + dim + 1, 1);
  return x.rewriter->view(x, meta.sizes, meta.strides);
}

}  // namespace stridefuzz::tracer
