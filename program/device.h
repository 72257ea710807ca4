#pragma once

#include <string>
#include <string_view>

// Where a program runs: "cpu", "cuda", or the mock GPU.
namespace stridefuzz {

inline constexpr std::string_view kMockDevice = "cuda-mock";

inline bool is_cuda(std::string_view device) { return device == "cuda" || device == kMockDevice; }
inline bool is_device(std::string_view name) { return name == "cpu" || is_cuda(name); }

// As PyTorch calls it.
inline std::string tensor_device(std::string_view device) {
  return is_cuda(device) ? "cuda" : "cpu";
}

}  // namespace stridefuzz
