#include "tracer/rules/rewriter.h"

// Operators that move elements by a tensor of indices.
namespace stridefuzz::tracer {
namespace {

using Accumulation = std::optional<kernels::Reduction>;
constexpr Accumulation kAdds = kernels::Reduction::sum;

int64_t axis_of(Rewriter& r) { return r.axis_in(r["self"].meta()); }

// A negative index counts from the end.
Term wrapped(Rewriter& r, const Term& given, const Sym& size) {
  const Term index = as_index(given);
  return where(index < 0, index + r.number(size), index);
}

// With so many dimensions of size 1 after its own.
Term followed_by(Term x, int64_t dims) {
  while (dims-- > 0) x = unsqueeze(x, -1);
  return x;
}

Term flat(const Term& x) { return reshape(x, {numel(x.sizes())}); }

bool is_mask(const Term& x) {
  return x.meta().dtype == DType::boolean || x.meta().dtype == DType::uint8;
}

Terms gather(Rewriter& r) {
  if (r["self"].rank() == 0 || r["index"].rank() == 0) return {};
  // The index may be the smaller along other dimensions.
  Meta part = r["self"].meta();
  part.sizes = r["index"].sizes();
  part.sizes[axis_of(r)] = r["self"].sizes()[axis_of(r)];
  return {take_along(r.view(r["self"], part), axis_of(r), r["index"])};
}

// The indices together give an offset into the operand's storage.
Terms advanced_index(Rewriter& r) {
  const Meta& own = r["self"].meta();
  const Arguments& indices = r["indices"].arg.items;
  Meta others{.offset = own.offset};
  Term offset;
  Sym bound = 1;
  std::optional<int64_t> place;
  for (size_t dim = 0; dim < own.sizes.size(); ++dim) {
    if (dim >= indices.size() || !indices[dim].is_given()) {
      others.sizes.push_back(own.sizes[dim]);
      others.strides.push_back(own.strides[dim]);
      continue;
    }
    if (is_mask({&r, indices[dim]})) return {};
    offset = plus_if_given(
        wrapped(r, {&r, indices[dim]}, own.sizes[dim]) * r.number(own.strides[dim]), offset);
    bound = bound + (own.sizes[dim] - 1) * own.strides[dim];
    place = place.value_or(others.rank()) == others.rank() ? others.rank() : 0;
  }
  if (!place) return {};
  const int64_t after = others.rank() - *place;
  others.sizes.insert(others.sizes.begin() + *place, offset.rank(), 1);
  others.strides.insert(others.strides.begin() + *place, offset.rank(), 0);
  return {r.gather(r.view(r["self"], others), followed_by(offset, after), 1, bound)};
}

// The source may be larger than the index.
Terms scatter(Rewriter& r, Accumulation accumulation) {
  const Term x = r["self"];
  if (x.rank() == 0 || r["index"].rank() == 0 || (r["src"] && r["src"].rank() == 0)) return {};
  const Term source =
      r["src"] ? r.view(r["src"], r["index"].sizes(), r["src"].meta().strides) : r["value"];
  return {r.scatter(x.sizes(), x, axis_of(r), r["index"], source, accumulation)};
}

// Whole slices along `dim`, with a vector of indices.
Terms put_slices(Rewriter& r, const Syms& sizes, const Term& base, int64_t dim, const Term& vector,
                 const Term& source, Accumulation accumulation) {
  if (sizes.empty() || vector.rank() != 1 || is_mask(vector) || source.rank() > std::ssize(sizes))
    return {};
  Syms part = sizes;
  part[dim] = vector.sizes()[0];
  const Term index = followed_by(wrapped(r, vector, sizes[dim]), std::ssize(sizes) - 1 - dim);
  return {r.scatter(sizes, base, dim, expand(index, part), source, accumulation)};
}

Terms put_slices(Rewriter& r, const Term& source, Accumulation accumulation) {
  return put_slices(r, r["self"].sizes(), r["self"], axis_of(r), r["index"], source, accumulation);
}

// Only with one index.
Terms index_put(Rewriter& r) {
  const Arguments& indices = r["indices"].arg.items;
  if (std::ranges::count_if(indices, &Argument::is_given) != 1) return {};
  const auto index = std::ranges::find_if(indices, &Argument::is_given);
  return put_slices(r, r["self"].sizes(), r["self"], index - indices.begin(), {&r, *index},
                    r["values"], r.flag("accumulate") ? kAdds : std::nullopt);
}

Terms embedding_backward(Rewriter& r) {
  if (r.flag("scale_grad_by_freq") || r["padding_idx"].arg.integer >= 0) return {};
  const Term rows = reshape(r["grad_output"], {numel(r["indices"].sizes()), r.result_sizes()[1]});
  return put_slices(r, r.result_sizes(), 0, 0, flat(as_index(r["indices"])), rows, kAdds);
}

// The source's elements fill the masked places in turn.
Terms masked_scatter(Rewriter& r) {
  const Term mask = flat(expand(as_index(r["mask"]), r.result_sizes()));
  const Term taken = take_along(flat(r["source"]), 0, r.scan(kernels::Reduction::sum, mask, 0) - 1);
  return {where(mask, taken, flat(expand(r["self"], r.result_sizes())))};
}

}  // namespace

void add_indexing_rules(RuleTable& table) {
  table.add({"gather"}, gather);
  table.add({"index.Tensor", "_unsafe_index.Tensor"}, advanced_index);
  table.add({"index_select"}, [](Rewriter& r) -> Terms {
    const Term x = r["self"];
    if (x.rank() == 0) return {};
    return {take_along(x, axis_of(r), followed_by(r["index"], x.rank() - 1 - axis_of(r)))};
  });
  table.add({"embedding"}, [](Rewriter& r) -> Terms {
    return {take_along(r["weight"], 0, unsqueeze(r["indices"], -1))};
  });
  table.add({"take"}, [](Rewriter& r) -> Terms {
    return {take_along(flat(r["self"]), 0, flat(wrapped(r, r["index"], numel(r["self"].sizes()))))};
  });
  table.add({"masked_scatter"}, masked_scatter);

  table.add({"scatter.src", "scatter.value"}, [](Rewriter& r) { return scatter(r, std::nullopt); });
  table.add({"scatter_add"}, [](Rewriter& r) { return scatter(r, kAdds); });
  table.add({"index_put"}, index_put);
  table.add({"index_add"}, [](Rewriter& r) {
    return truncates(r["self"], r["alpha"]) ? Terms{}
                                            : put_slices(r, r["source"] * r["alpha"], kAdds);
  });
  table.add({"index_copy"}, [](Rewriter& r) { return put_slices(r, r["source"], std::nullopt); });
  table.add({"index_fill.int_Scalar"},
            [](Rewriter& r) { return put_slices(r, r["value"], std::nullopt); });
  table.add({"put"}, [](Rewriter& r) {
    const Term x = flat(r["self"]);
    return put_slices(r, x.sizes(), x, 0, flat(as_index(r["index"])), flat(r["source"]),
                      r.flag("accumulate") ? kAdds : std::nullopt);
  });
  table.add({"embedding_dense_backward"}, embedding_backward);
}

}  // namespace stridefuzz::tracer
