#pragma once

#include "pipelines/pipeline.h"

// Other ways to compute a program in eager alone. Where one of them agrees with a pipeline, it is
// eager that is wrong. They have no names for --pipeline: alone, they would blame a kink or a view.
namespace stridefuzz {

Target on_contiguous_tensors();
Target by_finite_differences();

inline bool is_arbiter(const Target& target) {
  return target == on_contiguous_tensors() || target == by_finite_differences();
}

}  // namespace stridefuzz
