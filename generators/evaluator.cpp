#include "generators/evaluator.h"

namespace stridefuzz {

bool learn(Value& value, const Glimpse& glimpse, size_t binding) {
  const Geometry& geometry = glimpse.geometry;
  if (binding == 0) {
    value = {.name = value.name,
             .dtype = glimpse.dtype,
             .shape = Shape(geometry.sizes.size()),
             .requires_grad = glimpse.passes_gradient,
             .positive = true,
             .writable = true,
             .layout = class_of(geometry)};
  }
  if (geometry.sizes.size() != value.shape.size() || glimpse.dtype != value.dtype) return false;
  for (size_t dim = 0; dim < value.shape.size(); ++dim)
    value.shape[dim].set(binding, geometry.sizes[dim]);
  value.writable = value.writable && !glimpse.base_is_trained_leaf && !glimpse.base_overlaps;
  if (geometry.numel() == 0) return true;
  value.overlaps = value.overlaps || may_overlap(geometry);
  value.positive = value.positive && glimpse.least >= kLeastPositive;
  const bool is_moderate = glimpse.least >= -kLargestModerate && glimpse.most <= kLargestModerate;
  value.is_extreme = value.is_extreme || !is_moderate;
  return true;
}

}  // namespace stridefuzz
