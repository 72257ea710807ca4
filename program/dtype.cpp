#include "program/dtype.h"

#include <algorithm>
#include <array>

namespace stridefuzz {
namespace {

using NamedDType = std::pair<DType, std::string_view>;
constexpr auto kDTypes = std::to_array<NamedDType>({{DType::float32, "float32"},
                                                    {DType::float64, "float64"},
                                                    {DType::float16, "float16"},
                                                    {DType::bfloat16, "bfloat16"},
                                                    {DType::int64, "int64"},
                                                    {DType::int32, "int32"},
                                                    {DType::int16, "int16"},
                                                    {DType::int8, "int8"},
                                                    {DType::uint8, "uint8"},
                                                    {DType::boolean, "bool"},
                                                    {DType::complex64, "complex64"},
                                                    {DType::complex128, "complex128"},
                                                    {DType::uint16, "uint16"},
                                                    {DType::uint32, "uint32"},
                                                    {DType::uint64, "uint64"},
                                                    {DType::float8_e4m3fn, "float8_e4m3fn"},
                                                    {DType::float8_e5m2, "float8_e5m2"}});

}  // namespace

std::string_view name_of(DType dtype) {
  return std::ranges::find(kDTypes, dtype, &NamedDType::first)->second;
}

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kDTypes, name, &NamedDType::second);
  return found == kDTypes.end() ? std::nullopt : std::optional(found->first);
}

}  // namespace stridefuzz
