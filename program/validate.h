#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "program/program.h"

namespace stridefuzz {

inline constexpr size_t kMaxFileBytes = size_t{1} << 20;
inline constexpr size_t kMaxCalls = 2000;  // And as many inputs, and as many outputs.
inline constexpr size_t kMaxBindings = 16;
inline constexpr size_t kMaxRank = 12;
inline constexpr size_t kMaxRegionDepth = 8;
inline constexpr int64_t kMaxInputElements = int64_t{1} << 24;  // Of all inputs, in one binding.

// A broken invariant, and the statement that breaks it.
struct Violation {
  enum class Part : uint8_t { program, binding, input, call, output };

  Part part = Part::program;
  size_t index = 0;
  std::string cause;
};

std::optional<Violation> validate(const Program& program);

bool is_python_keyword(std::string_view word);

}  // namespace stridefuzz
