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

// The others rest on their result's layout, or add up in its dtype.
bool suits_any_result(const Node& node) {
  return !std::holds_alternative<AssemblePrim>(node.op) &&
         !std::holds_alternative<ScatterPrim>(node.op);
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
  const auto is_exact = [](const Term& x) {
    return x.is_index || x.arg.kind == Argument::Kind::integer;
  };
  const bool is_index = op < kernels::Op::div && std::ranges::any_of(operands, &Term::is_index) &&
                        std::ranges::all_of(operands, is_exact);
  const kernels::Precision precision = is_index ? kernels::Precision::int64 : precision_;
  Syms sizes;
  Arguments args;
  args.reserve(operands.size());
  for (const Term& operand : operands) {
    sizes = broadcast(sizes, operand.sizes());
    args.push_back(operand.arg);
    const bool needs_floats = op >= kernels::Op::div || operand.arg.kind == Argument::Kind::real;
    unfit_ = unfit_ || (needs_floats && precision == kernels::Precision::int64);
  }
  const bool is_integer = is_index || (op >= kernels::Op::less && op <= kernels::Op::equal);
  Term result = append(PointwisePrim{op, precision}, std::move(args),
                       contiguous(is_integer ? DType::int64 : dtype_with(precision), sizes));
  result.is_index = is_integer;
  return result;
}

Term Rewriter::reduce(kernels::Reduction reduction, const Term& x, Dims dims) {
  Syms sizes = x.sizes();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if ((dims >> dim & 1) != 0) sizes[dim] = 1;
  }
  return append_like(x, ReducePrim{reduction, precision_of(x), dims}, {x.arg}, sizes);
}

Term Rewriter::view(const Term& x, Meta meta) {
  meta.dtype = x.meta().dtype;
  Term result = append(ViewPrim{}, {x.arg}, std::move(meta), x.arg.value);
  result.is_index = x.is_index;
  return result;
}

Term Rewriter::view(const Term& x, Syms sizes, Syms strides) {
  return view(x, {{}, std::move(sizes), std::move(strides), x.meta().offset});
}

Term Rewriter::scan(kernels::Reduction reduction, const Term& x, int64_t dim) {
  return append_like(x, ScanPrim{reduction, precision_of(x), static_cast<int>(dim)}, {x.arg},
                     x.sizes());
}

Term Rewriter::positions(const Sym& size, int64_t trailing) {
  Syms sizes(trailing + 1, Sym(1));
  sizes[0] = size;
  const Term counts = append(ScanPrim{kernels::Reduction::sum, kernels::Precision::int64, 0},
                             {Argument::of_integer(1)}, contiguous(DType::int64, sizes));
  return as_index(counts) - 1;
}

Term Rewriter::assemble(const Syms& sizes, const std::vector<std::pair<Meta, Term>>& pieces) {
  AssemblePrim prim;
  Arguments args;
  for (const auto& [region, piece] : pieces) {
    prim.regions.push_back(region);
    args.push_back(piece.arg);
  }
  return append_like({}, std::move(prim), std::move(args), sizes);
}

Term Rewriter::gather(const Term& source, const Term& index, const Sym& step, const Sym& bound) {
  return append_like(source, GatherPrim{step, bound}, {source.arg, index.arg},
                     broadcast(source.sizes(), index.sizes()));
}

Term Rewriter::scatter(const Syms& sizes, const Term& base, int64_t dim, const Term& index,
                       const Term& source, std::optional<kernels::Reduction> reduction) {
  return append_like({}, ScatterPrim{reduction, precision_, static_cast<int>(dim)},
                     {base.arg, index.arg, source.arg}, sizes);
}

Term Rewriter::append_like(const Term& x, decltype(Node::op) op, Arguments args,
                           const Syms& sizes) {
  Term result =
      append(std::move(op), std::move(args), contiguous(dtype_with(precision_of(x)), sizes));
  result.is_index = x.is_index;
  return result;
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
    // Only an equality needs a guard, since what suits unequal sizes also suits equal ones.
    const bool has_its_sizes =
        same_size_hints(result.meta(), recorded) && result.sizes() == recorded.sizes;
    if (has_its_sizes && node_.results.size() == 1 && is_contiguous_temporary(result) &&
        nodes_.back().results[0] == result.arg.value && suits_any_result(nodes_.back())) {
      nodes_.back().results[0] = target;
      continue;
    }
    if (!has_its_sizes && result.rank() > 0 && numel_hint(result.meta()) == numel_hint(recorded)) {
      result = reshape(result, recorded.sizes);
    }
    nodes_.push_back(
        {PointwisePrim{kernels::Op::copy, precision_of(result)}, {result.arg}, {target}});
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

Term expand(const Term& x, const Syms& sizes) {
  Syms strides(sizes.size());
  for (size_t own = x.sizes().size(), dim = sizes.size(); own-- > 0 && dim-- > 0;) {
    if (x.sizes()[own].is(sizes[dim]) || x.sizes()[own] != 1) strides[dim] = x.meta().strides[own];
  }
  return x.rewriter->view(x, sizes, strides);
}

Term take_along(const Term& x, int64_t dim, const Term& index) {
  Meta first = x.meta();
  first.sizes[dim] = 1;
  return x.rewriter->gather(x.rewriter->view(x, first), index, first.strides[dim], x.sizes()[dim]);
}

}  // namespace stridefuzz::tracer
