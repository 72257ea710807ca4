#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace stridefuzz {

enum class DType : uint8_t {
  float32,
  float64,
  float16,
  bfloat16,
  int64,
  int32,
  int16,
  int8,
  uint8,
  boolean,
  complex64,
  complex128,
};

// PyTorch's name for it, without the "torch." prefix.
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

constexpr bool is_floating(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64 || dtype == DType::float16 ||
         dtype == DType::bfloat16;
}
constexpr bool is_complex(DType dtype) {
  return dtype == DType::complex64 || dtype == DType::complex128;
}
constexpr bool is_differentiable(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

}  // namespace stridefuzz
