#include "fuzz/os/files.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <cerrno>
#include <fstream>

#include "fuzz/os/errors.h"
#include "program/validate.h"

namespace stridefuzz {

void write_file(const std::filesystem::path& path, std::string_view text) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path(), error);
  const std::filesystem::path draft = path.string() + ".part";
  if (!error) {
    std::ofstream file(draft, std::ios::binary);
    file << text;
    file.close();
    if (!file) error.assign(errno, std::generic_category());
  }
  if (!error) std::filesystem::rename(draft, path, error);
  if (error) {
    std::error_code ignored;
    std::filesystem::remove(draft, ignored);
    throw EnvironmentError(fmt::format("cannot write {}: {}", path.string(), error.message()));
  }
}

std::vector<uint8_t> read_bytes(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::file_size(path, error) > kMaxFileBytes && !error) {
    error = std::make_error_code(std::errc::file_too_large);
  }
  std::ifstream file(path, std::ios::binary);
  if (!error && !file) error.assign(errno, std::generic_category());
  if (error) throw UsageError(fmt::format("{}: {}", path.string(), error.message()));
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  const std::vector<uint8_t> bytes = read_bytes(path);
  std::string text(bytes.begin(), bytes.end());
  if (text.find('\0') != std::string::npos) {
    throw UsageError(path.string() + ": not UTF-8 text; save it as UTF-8");
  }
  boost::erase_all(text, "\xEF\xBB\xBF");
  boost::replace_all(text, "\xC2\xA0", " ");  // No-break spaces come with text from a web page.
  boost::replace_all(text, "\r\n", "\n");
  std::vector<std::string> lines;
  boost::split(lines, text, boost::is_any_of("\r\n"));
  for (std::string& line : lines) boost::trim(line);
  return lines;
}

}  // namespace stridefuzz
