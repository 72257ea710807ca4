#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace stridefuzz {

// For text that is to be posted. Each absolute path into a folder of this machine starts at its
// Python package instead, or at `here` if it lies below that, or else keeps only its last name.
std::string with_relative_paths(
    std::string_view text, const std::filesystem::path& here = std::filesystem::current_path());

}  // namespace stridefuzz
