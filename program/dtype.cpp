#include "program/dtype.h"

#include <algorithm>
#include <array>

namespace stridefuzz {
namespace {

constexpr std::array<std::string_view, 12> kNames{"float32", "float64", "float16",   "bfloat16",
                                                  "int64",   "int32",   "int16",     "int8",
                                                  "uint8",   "bool",    "complex64", "complex128"};

}  // namespace

std::string_view name_of(DType dtype) { return kNames.at(static_cast<size_t>(dtype)); }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<DType>(found - kNames.begin());
}

}  // namespace stridefuzz
