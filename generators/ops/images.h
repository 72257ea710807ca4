#pragma once

#include "generators/ops/families.h"

// Operands for the operators on images and volumes, and for their backward kernels.
namespace stridefuzz {

// A tensor with channels and `dims` spatial dimensions; batched unless it may be otherwise.
inline Value image(Draw& d, int64_t dims, bool batch_is_optional = true) {
  const int64_t rank = dims + (batch_is_optional && d.chance(15) ? 1 : 2);
  return d.tensor({.min_rank = rank, .max_rank = rank, .floating = true, .non_empty = true});
}

// One number for each spatial dimension, from `low` to 3 or to that dimension's size less `slack`.
inline Ints within_image(Draw& d, const Value& x, int64_t dims, int64_t low, int64_t slack = 0) {
  Ints values;
  for (int64_t dim = -dims; dim < 0; ++dim) {
    values.push_back(d.between(low, std::min<int64_t>(3, x.extent(dim).min() - slack)));
  }
  return values;
}

// The arguments of aten.convolution.
inline Args plain_convolution(Draw& d) {
  const int64_t dims = d.between(1, 2);
  const Value x = image(d, dims, /*batch_is_optional=*/false);
  Shape weight{d.between(1, 4), x.extent(1)};
  for (const int64_t size : within_image(d, x, dims, 1)) weight.emplace_back(size);
  return {x,
          d.new_input(weight, x.dtype),
          Arg(),
          d.several(dims, 1, 2),
          d.several(dims, 0, 1),
          Ints(dims, 1),
          false,
          Ints(dims, 0),
          1};
}

}  // namespace stridefuzz
