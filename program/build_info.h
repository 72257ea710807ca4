#pragma once

#include <string_view>

// All that differs between a wheel's command and that of a full build. cmake/BuildInfo.cmake
// defines them. Those about PyTorch are empty in a build without one.
namespace stridefuzz {

extern const std::string_view kVersion;
extern const std::string_view kBuiltForPython;
extern const std::string_view kBuiltForTorch;  // Its version.
extern const std::string_view kBuiltForTorchFolder;
extern const std::string_view kBuiltForCatalogue;  // See generators/schemas.h.

}  // namespace stridefuzz
