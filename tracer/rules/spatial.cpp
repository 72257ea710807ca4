#include "tracer/rules/rewriter.h"

// Pads, pools and interpolation, each one spatial dimension at a time.
namespace stridefuzz::tracer {
namespace {

// One dimension of the forward call. `number` counts the spatial ones.
struct Axis {
  size_t number;
  Sym input;
  Sym output;
};

// What a forward call or its backward reads, and the sizes of the forward's operand and result.
struct Spatial {
  Term x;
  bool is_backward;
  Syms input;
  Syms output;
  int64_t first_dim;

  Spatial(Rewriter& r, int64_t dims)
      : x(r.at(0)),
        is_backward(bool(r["grad_output"])),
        input(is_backward ? r.result_sizes() : x.sizes()),
        output(is_backward ? x.sizes() : r.result_sizes()),
        first_dim(x.rank() - dims) {}

  Axis axis(int64_t dim) const {
    return {static_cast<size_t>(dim - first_dim), input[dim], output[dim]};
  }
};

// One entry may stand for all dimensions.
Term entry(Rewriter& r, std::string_view name, const Axis& axis, const Term& otherwise = 0) {
  const Syms all = r[name].arg.integers();
  return all.empty() ? otherwise : r.number(all[std::min(axis.number, all.size() - 1)]);
}

// Where a place of the result is read from, given where it lies from the operand's first.
using Fold = Term (*)(const Term& place, const Term& last);

Rule pad(int64_t dims, Fold fold) {
  return [=](Rewriter& r) -> Terms {
    const Spatial call(r, dims);
    Term x = call.x;
    for (int64_t dim = call.first_dim; dim < x.rank(); ++dim) {
      const int64_t trailing = x.rank() - 1 - dim;
      const Term before = r.number(r["padding"].arg.integers().at(2 * trailing));
      const Term index =
          fold(r.positions(call.output[dim], trailing) - before, r.number(call.input[dim] - 1));
      Syms sizes = x.sizes();
      sizes[dim] = call.input[dim];
      x = call.is_backward
              ? r.scatter(sizes, 0, dim, expand(index, x.sizes()), x, kernels::Reduction::sum)
              : take_along(x, dim, index);
    }
    return {x};
  };
}

// The weight of each place of the operand, `from`, in each place of the result, `to`.
using Weights = Term (*)(Rewriter& r, const Axis& axis, const Term& to, const Term& from);

// A linear map along each dimension. The backward is its transpose.
Rule weighted(int64_t dims, Weights weights) {
  return [=](Rewriter& r) -> Terms {
    const Spatial call(r, dims);
    if (r["divisor_override"]) return {};
    Term x = call.x;
    for (int64_t dim = call.first_dim; dim < x.rank(); ++dim) {
      const int64_t trailing = x.rank() - 1 - dim;
      const Axis axis = call.axis(dim);
      // What is summed over comes second.
      const Term weight =
          weights(r, axis, r.positions(axis.output, trailing + (call.is_backward ? 0 : 1)),
                  r.positions(axis.input, trailing + (call.is_backward ? 1 : 0)));
      if (!weight) return {};
      Syms sizes = x.sizes();
      sizes[dim] = call.is_backward ? axis.input : axis.output;
      // A weight of 0 must not spread a NaN.
      const Term terms = where(weight, unsqueeze(x, -trailing - 2) * weight, 0);
      x = reshape(sum(terms, Dims{2} << dim), sizes);
    }
    return {x};
  };
}

Term between(const Term& place, const Term& start, const Term& end) {
  return (start <= place) * (place < end);
}

Term average(Rewriter& r, const Axis& axis, const Term& to, const Term& from) {
  const Term kernel = entry(r, "kernel_size", axis);
  const Term padding = entry(r, "padding", axis);
  const Term start = to * entry(r, "stride", axis, kernel) - padding;
  const Term end = minimum(start + kernel, r.number(axis.input + padding.arg.integer));
  const Term count = r.flag("count_include_pad")
                         ? end - start
                         : minimum(end, r.number(axis.input)) - maximum(start, 0);
  return between(from, start, end) / count;
}

Term adaptive_average(Rewriter& r, const Axis& axis, const Term& to, const Term& from) {
  const Term input = r.number(axis.input);
  const Term output = r.number(axis.output);
  const Term start = quotient(to * input, output);
  const Term end = quotient(to * input + input + output - 1, output);
  return between(from, start, end) / (end - start);
}

// With a scale of its own, where a place comes from is a matter of rounding.
Term linear(Rewriter& r, const Axis& axis, const Term& to, const Term& from) {
  if (r["scales"] || r["scales_w"] || r["scales_h"] || r["scales_d"]) return {};
  const Term last = r.number(axis.input - 1);
  const Term place = r.flag("align_corners")
                         ? to * last / maximum(as_index(r.number(axis.output - 1)), 1)
                         : ((to * 2 + 1) * r.number(axis.input) - r.number(axis.output)) /
                               r.number(axis.output * 2);
  return maximum(1 - abs(minimum(maximum(place, 0), last) - from), 0);
}

// An index counts the places of one plane.
Rule unpool(int64_t dims) {
  return [dims](Rewriter& r) -> Terms {
    const auto by_plane = [&](const Syms& sizes) {
      return Syms{numel({sizes.begin(), sizes.end() - dims}),
                  numel({sizes.end() - dims, sizes.end()})};
    };
    const Syms pooled = by_plane(r["indices"].sizes());
    return {r.scatter(by_plane(r.result_sizes()), 0, 1, reshape(as_index(r["indices"]), pooled),
                      reshape(r["grad_output"], pooled), kernels::Reduction::sum)};
  };
}

}  // namespace

void add_spatial_rules(RuleTable& table) {
  const auto add_both = [&](const std::string& name, const Rule& rule) {
    table.add({name, name + "_backward"}, rule);
  };
  for (int64_t dims = 1; dims <= 3; ++dims) {
    const std::string rank = std::to_string(dims) + "d";
    add_both("reflection_pad" + rank, pad(dims, [](const Term& place, const Term& last) {
               return last - abs(last - abs(place));
             }));
    add_both("replication_pad" + rank, pad(dims, [](const Term& place, const Term& last) {
               return minimum(maximum(place, 0), last);
             }));
    if (dims == 1) continue;
    add_both("avg_pool" + rank, weighted(dims, average));
    add_both("_adaptive_avg_pool" + rank, weighted(dims, adaptive_average));
    table.add(
        {"max_pool" + rank + "_with_indices_backward", "adaptive_max_pool" + rank + "_backward"},
        unpool(dims));
  }
  add_both("upsample_linear1d", weighted(1, linear));
  add_both("upsample_bilinear2d", weighted(2, linear));
  add_both("upsample_trilinear3d", weighted(3, linear));
}

}  // namespace stridefuzz::tracer
