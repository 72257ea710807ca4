#include "fuzz/files.h"

#include <fmt/format.h>

#include <cerrno>
#include <fstream>

#include "fuzz/errors.h"

namespace stridefuzz {

void write_file(const std::filesystem::path& path, std::string_view text) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  const std::filesystem::path draft = path.string() + ".part";
  if (!error) {
    std::ofstream file(draft, std::ios::binary);
    file << text;
    file.close();
    if (!file) error.assign(errno, std::generic_category());
  }
  if (!error) std::filesystem::rename(draft, path, error);
  if (error) {
    throw EnvironmentError(fmt::format("cannot write {}: {}", path.string(), error.message()));
  }
}

}  // namespace stridefuzz
