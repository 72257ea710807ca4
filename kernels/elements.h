#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include "kernels/kernels.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define SF_PORTABLE __host__ __device__ __forceinline__
#else
#define SF_PORTABLE inline
#endif

#ifdef __CUDA_ARCH__
#define SF_UNROLL _Pragma("unroll")
#else
#define SF_UNROLL
#endif

// Reading, writing and converting single elements.
namespace stridefuzz::kernels {

template <typename To, typename From>
SF_PORTABLE To bits_as(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  SF_PORTABLE explicit BFloat16(float value) {
    const auto wide = bits_as<uint32_t>(value);
    bits = value != value ? 0x7FC0 : (wide + 0x7FFF + ((wide >> 16) & 1)) >> 16;
  }
  SF_PORTABLE explicit operator float() const { return bits_as<float>(uint32_t{bits} << 16); }
};

struct Half {
  uint16_t bits;

  Half() = default;
  SF_PORTABLE explicit Half(float value) {
#ifdef __CUDA_ARCH__
    bits = __half_as_ushort(__float2half_rn(value));
#else
    const float magnitude = std::fabs(value);
    const auto wide = bits_as<uint32_t>(magnitude);
    if (!(magnitude < 65520.0F)) {
      bits = value != value ? 0x7E00 : 0x7C00;
    } else if (magnitude < 0x1p-14F) {
      bits = static_cast<uint16_t>(std::nearbyint(magnitude * 0x1p24F));
    } else {
      // The exponent's bias goes from 127 to 15, and 13 bits are rounded off, ties to even.
      bits = (wide - (112U << 23) + 0xFFF + ((wide >> 13) & 1)) >> 13;
    }
    bits |= (bits_as<uint32_t>(value) >> 16) & 0x8000;
#endif
  }
  SF_PORTABLE explicit operator float() const {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    const uint32_t rest = bits & 0x7FFFU;
    const float magnitude = rest >= 0x7C00 ? bits_as<float>(0x7F800000U | rest << 13)
                                           : bits_as<float>(rest << 13) * 0x1p112F;
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
#endif
  }
};

template <typename T>
inline constexpr bool kIsNarrowFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

template <typename To, typename From>
SF_PORTABLE To convert(From value) {
  if constexpr (kIsNarrowFloat<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (kIsNarrowFloat<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    // C++ leaves a value out of range undefined.
    const bool fits = value > From(-0x1p63) && value < From(0x1p63);
    return static_cast<To>(fits ? static_cast<int64_t>(value) : INT64_MIN);
  } else {
    return static_cast<To>(value);
  }
}

// Calls `action` with a null pointer to the C++ type of an element.
template <typename Action>
SF_PORTABLE auto with_element_type(Type type, const Action& action) {
  switch (type) {
    case Type::float32: return action(static_cast<float*>(nullptr));
    case Type::float64: return action(static_cast<double*>(nullptr));
    case Type::float16: return action(static_cast<Half*>(nullptr));
    case Type::bfloat16: return action(static_cast<BFloat16*>(nullptr));
    case Type::int64: return action(static_cast<int64_t*>(nullptr));
    case Type::int32: return action(static_cast<int32_t*>(nullptr));
    case Type::int16: return action(static_cast<int16_t*>(nullptr));
    case Type::int8: return action(static_cast<int8_t*>(nullptr));
    case Type::uint8: return action(static_cast<uint8_t*>(nullptr));
    default: return action(static_cast<bool*>(nullptr));
  }
}

struct Memory {
  void* data;
  Type type;
};

// Access to elements of any type, decided as the kernel runs.
template <typename NumberType>
struct AnyType {
  using Number = NumberType;

  template <typename Index>
  static SF_PORTABLE Number load(Memory memory, Index at) {
    return with_element_type(memory.type, [&](auto* typed) {
      return convert<Number>(static_cast<decltype(typed)>(memory.data)[at]);
    });
  }
  template <typename Index>
  static SF_PORTABLE void store(Memory memory, Index at, Number value) {
    with_element_type(memory.type, [&](auto* typed) {
      using Element = std::remove_pointer_t<decltype(typed)>;
      static_cast<Element*>(memory.data)[at] = convert<Element>(value);
    });
  }
};

// Access to elements of one floating type, with no branch.
template <typename ElementType>
struct OneType {
  using Element = ElementType;
  using Number = std::conditional_t<std::is_same_v<Element, double>, double, float>;

  template <typename Index>
  static SF_PORTABLE Number load(Memory memory, Index at) {
    return convert<Number>(static_cast<const Element*>(memory.data)[at]);
  }
  template <typename Index>
  static SF_PORTABLE void store(Memory memory, Index at, Number value) {
    static_cast<Element*>(memory.data)[at] = convert<Element>(value);
  }
};

// As much as one instruction loads or stores.
template <typename Element>
struct alignas(16) Vector {
  static constexpr int kWidth = 16 / sizeof(Element);

  Element elements[kWidth];

  static SF_PORTABLE Vector& at(Memory memory, uint32_t offset) {
    return *reinterpret_cast<Vector*>(static_cast<Element*>(memory.data) + offset);
  }
};

// Calls `action` with the OneType for `type`, if there is one that computes in `precision`.
template <typename Action>
bool with_one_type(Type type, Precision precision, const Action& action) {
  if (precision != (type == Type::float64 ? Precision::float64 : Precision::float32)) return false;
  switch (type) {
    case Type::float32: return action(OneType<float>());
    case Type::float64: return action(OneType<double>());
    case Type::float16: return action(OneType<Half>());
    case Type::bfloat16: return action(OneType<BFloat16>());
    default: return false;
  }
}

template <typename Action>
void with_any_type(Precision precision, const Action& action) {
  switch (precision) {
    case Precision::int64: return action(AnyType<int64_t>());
    case Precision::float32: return action(AnyType<float>());
    case Precision::float64: return action(AnyType<double>());
  }
}

}  // namespace stridefuzz::kernels
