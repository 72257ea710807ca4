#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "program/dtype.h"

namespace stridefuzz {

enum class LayoutClass : uint8_t { contiguous, channels_last, permuted, sliced, expanded, mixed };

template <typename Option>
using Weighted = std::vector<std::pair<Option, int>>;

// What to generate, and how often. Each weighted list starts with its plainest option.
struct Policy {
  std::vector<std::string> ops;  // Schema names of the compute operators to use; none means all.

  int min_calls = 1;
  int max_calls = 30;
  int long_program_percent = 10;  // The rest have at most usual_max_calls.
  int usual_max_calls = 8;
  int view_percent = 30;
  int backward_percent = 50;
  int third_binding_percent = 15;
  int reuse_percent = 85;  // How often an operand is an earlier value, where one fits.

  int64_t max_size = 6;
  int64_t max_elements = 4096;  // Of any one tensor.
  int empty_percent = 1;        // These two are per dimension.
  int size_one_percent = 12;

  Weighted<int64_t> ranks{{2, 20}, {1, 8}, {3, 22}, {4, 35}, {5, 13}, {0, 2}};
  Weighted<DType> dtypes{{DType::float32, 72}, {DType::float64, 6}, {DType::float16, 7},
                         {DType::bfloat16, 7}, {DType::int64, 5},   {DType::int32, 2},
                         {DType::boolean, 1}};
  Weighted<LayoutClass> layouts{{LayoutClass::contiguous, 22}, {LayoutClass::channels_last, 24},
                                {LayoutClass::permuted, 24},   {LayoutClass::sliced, 10},
                                {LayoutClass::expanded, 8},    {LayoutClass::mixed, 12}};
};

}  // namespace stridefuzz
