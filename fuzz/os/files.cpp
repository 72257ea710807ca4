#include "fuzz/os/files.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>

#include "fuzz/os/errors.h"
#include "program/validate.h"

namespace stridefuzz {

namespace {

namespace fs = std::filesystem;

std::error_code write_through(const fs::path& path, std::string_view text) {
  std::error_code absent;
  std::ofstream file;
  // Opened anew, it would overwrite what has been printed.
  const bool is_printed = fs::equivalent(path, "/dev/stdout", absent);
  if (!is_printed) file.open(path, std::ios::binary);
  const bool is_written = ((is_printed ? std::cout : file) << text).flush().good();
  return is_written ? std::error_code() : std::error_code(errno, std::generic_category());
}

}  // namespace

void write_file(const fs::path& path, std::string_view text) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    error = write_through(path, text);
  } else {
    const fs::path draft = path.string() + ".part";
    fs::create_directories(fs::absolute(path).parent_path(), error);
    if (!error) error = write_through(draft, text);
    if (!error) fs::rename(draft, path, error);
    if (std::error_code ignored; error) fs::remove(draft, ignored);
  }
  if (error)
    throw EnvironmentError(fmt::format("cannot write {}: {}", path.string(), error.message()));
}

std::vector<uint8_t> read_bytes(const fs::path& path) {
  constexpr size_t kChunk = 1 << 16;
  // A pipe does not tell its size.
  std::ifstream file(path, std::ios::binary);
  std::vector<uint8_t> bytes;
  for (std::vector<char> chunk(kChunk); file && bytes.size() <= kMaxFileBytes;) {
    bytes.insert(bytes.end(), chunk.begin(),
                 chunk.begin() + file.read(chunk.data(), kChunk).gcount());
  }
  if (file.eof() && bytes.size() <= kMaxFileBytes) return bytes;
  throw UsageError(fmt::format("{}: {}", path.string(),
                               std::strerror(bytes.size() > kMaxFileBytes ? EFBIG : errno)));
}

std::string whole_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

fs::path make_temporary_folder(const fs::path& parent) {
  fs::create_directories(parent);
  std::string path = parent / "stridefuzz-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw EnvironmentError("cannot make a folder like " + path);
  return path;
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
