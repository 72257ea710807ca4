#pragma once

#include <array>
#include <string_view>

namespace stridefuzz::tracer {

// The faults of faults.cpp, for a command line that links no LibTorch.
inline constexpr std::array<std::string_view, 10> kFaultNames{
    "layer-norm-strides",    "layer-norm-backward-strides",
    "tangent-layout",        "escaped-factory",
    "functionalize-strides", "untracked-symbol",
    "missing-guard",         "dropped-mutation",
    "ignored-offset",        "kernel-assumes-contiguous"};

}  // namespace stridefuzz::tracer
