#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "program/dtype.h"
#include "program/layout.h"
#include "program/support.h"

namespace stridefuzz {

template <typename Option>
using Weighted = std::vector<std::pair<Option, int>>;

// How often a program has what a plain one lacks, in percent.
struct Variety {
  int arguments = 0;       // Of calls: optional arguments, and operands of other dtypes.
  int boundaries = 0;      // Of calls: arguments at and past their bounds.
  int special_values = 0;  // Of inputs and scalars.
  int large_size = 0;      // Of dimensions, until the program has one.
  int idioms = 0;          // These seven are of steps.
  int loops = 0;
  int rewrites = 0;
  int writes = 0;
  int numbers = 0;
  int regions = 0;
  int random = 0;
  int probes = 0;      // Of calls: a write follows, which shows what shares memory.
  int subclasses = 0;  // The rest are of programs.
  int other_first_call = 0;
  int rejected = 0;
  int blocks = 0;
  int real_size = 0;  // Of those.
};

// What a release of PyTorch must have, for a program to name the dtype.
inline std::string attribute_of(DType dtype) {
  return is_float8(dtype) ? "torch.float8_e4m3fn" : is_shell(dtype) ? "torch.uint16" : "";
}

// What to generate, and how often. Each weighted list starts with its plainest option.
struct Policy {
  std::vector<std::string> ops;  // Schema names of the compute operators to use; none means all.
  std::string first_op;          // The operator to begin with, if any.
  bool calls_each_op = false;    // Each of `ops` once, and nothing by chance.
  bool reads_views = false;      // A compiler makes no code for a view that is only returned.
  std::set<std::string>
      missing_ops;           // What the PyTorch under test lacks, torch.cond and the like too.
  bool native_only = false;  // Keep to what the native pipeline takes.

  int min_calls = 1;
  int max_calls = 30;
  int long_program_percent = 10;  // The rest have at most usual_max_calls.
  int usual_max_calls = 8;
  int view_percent = 30;
  int backward_percent = 50;
  int extra_output_percent = 12;  // Of the values that a later call uses.
  int third_binding_percent = 15;
  int reuse_percent = 85;  // How often an operand is an earlier value, where one fits.
  int alias_percent = 12;  // How often a new operand lies in an earlier input's storage.
  int marks_percent = 7;   // Of programs that have each of: graph breaks, no_grad, autocast.

  int64_t max_size = 6;
  int64_t max_elements = 4096;  // Of any one tensor.
  int empty_percent = 1;        // These two are per dimension.
  int size_one_percent = 12;
  int wide_percent = 3;  // A size beyond max_size, near a vector width or a tile size.

  Weighted<int64_t> ranks{{2, 20}, {1, 8}, {3, 22}, {4, 35}, {5, 13}, {0, 2}};
  Weighted<DType> dtypes{{DType::float32, 72}, {DType::float64, 6}, {DType::float16, 7},
                         {DType::bfloat16, 7}, {DType::int64, 5},   {DType::int32, 2},
                         {DType::boolean, 1},  {DType::uint8, 1},   {DType::complex64, 3}};
  Weighted<LayoutClass> layouts{{LayoutClass::contiguous, 22}, {LayoutClass::channels_last, 24},
                                {LayoutClass::permuted, 24},   {LayoutClass::sliced, 10},
                                {LayoutClass::expanded, 8},    {LayoutClass::mixed, 12}};
  Weighted<LayoutClass> first_layouts;  // For the first input, if not the same.
  Variety variety;
  Support support;
};

}  // namespace stridefuzz
