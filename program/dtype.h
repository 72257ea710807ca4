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
  uint16,
  uint32,
  uint64,
  float8_e4m3fn,
  float8_e5m2,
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
constexpr bool is_float8(DType dtype) {
  return dtype == DType::float8_e4m3fn || dtype == DType::float8_e5m2;
}
// PyTorch stores, copies and casts these, and has few other kernels for them.
constexpr bool is_shell(DType dtype) {
  return is_float8(dtype) || dtype == DType::uint16 || dtype == DType::uint32 ||
         dtype == DType::uint64;
}

}  // namespace stridefuzz
