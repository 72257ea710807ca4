#include "program/layout.h"

#include <limits>
#include <numeric>
#include <utility>

#include "program/arg.h"

namespace stridefuzz {
namespace {

// The plain path is inline, since every tensor of the native pipeline comes through here.
int64_t add(int64_t left, int64_t right) {
  int64_t sum = 0;
  return __builtin_add_overflow(left, right, &sum) ? apply_arithmetic(left, "+", right) : sum;
}

int64_t multiply(int64_t left, int64_t right) {
  int64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? apply_arithmetic(left, "*", right)
                                                       : product;
}

void clear_if_all(Ints& values, int64_t plain) {
  if (std::ranges::count(values, plain) == std::ssize(values)) values.clear();
}

// The stride and size of each dimension that has more than one element.
std::vector<std::pair<int64_t, int64_t>> innermost_first(const Geometry& geometry) {
  std::vector<std::pair<int64_t, int64_t>> dims;
  for (size_t dim = 0; dim < geometry.sizes.size(); ++dim) {
    if (geometry.sizes[dim] > 1) dims.emplace_back(geometry.strides[dim], geometry.sizes[dim]);
  }
  std::ranges::sort(dims);
  return dims;
}

}  // namespace

int64_t evaluate(const Size& size, const Binding& binding) {
  const auto* symbol = std::get_if<std::string>(&size);
  return symbol != nullptr ? binding.at(*symbol) : std::get<int64_t>(size);
}

Ints evaluate(const std::vector<Size>& sizes, const Binding& binding) {
  Ints values;
  values.reserve(sizes.size());
  for (const Size& size : sizes) values.push_back(evaluate(size, binding));
  return values;
}

Ints values_of(const Size& size, const std::vector<Binding>& bindings) {
  Ints values;
  values.reserve(bindings.size());
  for (const Binding& binding : bindings) values.push_back(evaluate(size, binding));
  return values;
}

std::string to_text(const Size& size) {
  const auto* symbol = std::get_if<std::string>(&size);
  return symbol != nullptr ? *symbol : std::to_string(std::get<int64_t>(size));
}

Arrangement normalised(Arrangement arrangement) {
  if (std::ranges::is_sorted(arrangement.order)) arrangement.order.clear();
  clear_if_all(arrangement.step, 1);
  clear_if_all(arrangement.start, 0);
  return arrangement;
}

Arrangement without_dim(Arrangement arrangement, int64_t dim) {
  std::erase(arrangement.order, dim);
  for (int64_t& other : arrangement.order) other -= other > dim ? 1 : 0;
  for (Ints* list : {&arrangement.step, &arrangement.start}) {
    if (dim < std::ssize(*list)) list->erase(list->begin() + dim);
  }
  return normalised(arrangement);
}

Ints channels_last_order(size_t rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

std::string memory_format_of(const Ints& order) {
  if (order == channels_last_order(4)) return "channels_last";
  return order == channels_last_order(5) ? "channels_last_3d" : "";
}

int64_t Geometry::numel() const {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, multiply);
}

int64_t Geometry::storage_size() const {
  if (numel() == 0) return offset;
  int64_t last = offset;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    last = add(last, multiply(sizes[dim] - 1, strides[dim]));
  }
  return add(last, 1);
}

Geometry geometry_of(const Ints& sizes, const Arrangement& arrangement) {
  Geometry geometry{sizes, Ints(sizes.size())};
  int64_t dense_stride = 1;
  for (size_t position = sizes.size(); position-- > 0;) {
    const auto dim = static_cast<size_t>(arrangement.dim_at(position));
    const int64_t step = arrangement.step_of(dim);
    const int64_t start = arrangement.start_of(dim);
    // expand() leaves the stride alone where the size stays 1.
    geometry.strides[dim] = multiply(dense_stride, step == 0 && sizes[dim] == 1 ? 1 : step);
    geometry.offset = add(geometry.offset, multiply(dense_stride, start));
    const int64_t extent = add(start, step == 0 ? 1 : multiply(sizes[dim], step));
    dense_stride = multiply(dense_stride, std::max<int64_t>(extent, 1));
  }
  return geometry;
}

Geometry geometry_of(const std::vector<Size>& sizes, const Layout& layout, const Binding& binding) {
  if (const auto* given = std::get_if<ExplicitStrides>(&layout)) {
    return {evaluate(sizes, binding), evaluate(given->strides, binding),
            evaluate(given->offset, binding)};
  }
  return geometry_of(evaluate(sizes, binding), std::get<Arrangement>(layout));
}

bool same_significant_strides(const Geometry& left, const Geometry& right) {
  for (size_t dim = 0; dim < left.sizes.size(); ++dim) {
    if (left.sizes[dim] > 1 && left.strides[dim] != right.strides[dim]) return false;
  }
  return true;
}

bool may_overlap(const Geometry& geometry) {
  int64_t reach = 0;
  for (const auto& [stride, size] : innermost_first(geometry)) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

LayoutClass class_of(const Geometry& geometry) {
  bool expanded = false;
  bool sliced = geometry.offset != 0;
  int64_t dense_stride = 1;
  for (const auto& [stride, size] : innermost_first(geometry)) {
    expanded = expanded || stride == 0;
    if (stride == 0) continue;
    sliced = sliced || stride != dense_stride;
    dense_stride = stride * size;
  }
  const auto lies_in = [&](const Arrangement& arrangement) {
    int64_t outer = std::numeric_limits<int64_t>::max();
    for (size_t position = 0; position < geometry.sizes.size(); ++position) {
      const int64_t dim = arrangement.dim_at(position);
      if (geometry.sizes[dim] < 2 || geometry.strides[dim] == 0) continue;
      if (std::exchange(outer, geometry.strides[dim]) < geometry.strides[dim]) return false;
    }
    return true;
  };
  const bool permuted = !lies_in({});
  if ((permuted && (sliced || expanded)) || (sliced && expanded)) return LayoutClass::mixed;
  if (sliced || expanded) return sliced ? LayoutClass::sliced : LayoutClass::expanded;
  if (!permuted) return LayoutClass::contiguous;
  return lies_in({channels_last_order(geometry.sizes.size())}) ? LayoutClass::channels_last
                                                               : LayoutClass::permuted;
}

Arrangement approximate(const Geometry& geometry) {
  const size_t rank = geometry.sizes.size();
  Arrangement result{Ints(rank), Ints(rank, 1), Ints(rank, 0)};
  std::iota(result.order.begin(), result.order.end(), 0);
  // Of two equal strides, the dimension of size 1 is the inner one.
  std::ranges::stable_sort(result.order, std::greater<>(), [&](int64_t dim) {
    return std::pair(geometry.strides[dim], geometry.sizes[dim] > 1);
  });
  int64_t dense_stride = 1;
  for (size_t position = rank; position-- > 0;) {
    const int64_t dim = result.order[position];
    const int64_t stride = geometry.strides[dim];
    if (stride != dense_stride) result.step[dim] = stride == 0 ? 0 : 2;
    if (stride != 0) dense_stride = stride * std::max<int64_t>(geometry.sizes[dim], 1);
  }
  if (geometry.offset != 0 && rank > 0) result.start[result.order[0]] = 1;
  return normalised(result);
}

}  // namespace stridefuzz
