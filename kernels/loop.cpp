#include "kernels/loop.h"

#include <algorithm>

namespace stridefuzz::kernels {

int64_t Plan::count() const {
  int64_t product = 1;
  for (int dim = 0; dim < rank; ++dim) product *= dims[dim].size;
  return product;
}

bool Plan::fits_32_bits() const {
  int64_t largest = count();
  for (int view = 0; view < kMaxViews; ++view) {
    int64_t last = 0;
    for (int dim = 0; dim < rank; ++dim) last += (dims[dim].size - 1) * dims[dim].strides[view];
    largest = std::max(largest, last);
  }
  return largest <= INT32_MAX;
}

Plan Plan::without(int dim) const {
  Plan rest = *this;
  std::shift_left(rest.dims.begin() + dim, rest.dims.begin() + rank, 1);
  rest.dims[rank - 1] = {};
  rest.rank = std::max(rank - 1, 1);
  return rest;
}

Plan make_plan(const Shape& shape, std::initializer_list<const View*> views, uint32_t dimensions) {
  Plan plan;
  for (int dim = shape.rank; dim-- > 0;) {
    if (shape.sizes[dim] == 1 || (dimensions >> dim & 1) == 0) continue;
    Dim& added = plan.dims[plan.rank++];
    added.size = shape.sizes[dim];
    std::ranges::transform(views, added.strides.begin(),
                           [&](const View* view) { return view->strides[dim]; });
  }
  // As an unsigned number, a stride of 0 goes outermost.
  std::ranges::sort(plan.dims.begin(), plan.dims.begin() + plan.rank, {},
                    [](const Dim& dim) { return static_cast<uint64_t>(dim.strides[0] - 1); });
  int last = 0;
  for (int dim = 1; dim < plan.rank; ++dim) {
    Dim& inner = plan.dims[last];
    const auto continues = [&](int64_t step, int64_t next) { return step * inner.size == next; };
    if (std::ranges::equal(inner.strides, plan.dims[dim].strides, continues)) {
      inner.size *= plan.dims[dim].size;
    } else {
      plan.dims[++last] = plan.dims[dim];
    }
  }
  plan.rank = last + 1;
  return plan;
}

int size_of(Type type) {
  return with_element_type(type, [](auto* element) { return static_cast<int>(sizeof(*element)); });
}

}  // namespace stridefuzz::kernels
