#pragma once

#include <filesystem>
#include <string_view>

namespace stridefuzz {

// Replaces the file in one step, and makes its folder. Throws EnvironmentError.
void write_file(const std::filesystem::path& path, std::string_view text);

}  // namespace stridefuzz
