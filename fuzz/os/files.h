#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace stridefuzz {

// Replaces the file in one step, and makes its folder. A link, a pipe or a device is written
// through. Throws EnvironmentError.
void write_file(const std::filesystem::path& path, std::string_view text);

// Throws UsageError for a file that cannot be read, or that is larger than a program file may be.
std::vector<uint8_t> read_bytes(const std::filesystem::path& path);

// UTF-8 text, as read_bytes() reads it, with or without a byte order mark. Each line is trimmed.
std::vector<std::string> read_lines(const std::filesystem::path& path);

// A file of any size. Empty if it cannot be read.
std::string whole_file(const std::filesystem::path& path);

// A new, empty one. Throws EnvironmentError.
std::filesystem::path make_temporary_folder(
    const std::filesystem::path& parent = std::filesystem::temp_directory_path());

}  // namespace stridefuzz
