#include "fuzz/os/scratch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "fuzz/os/errors.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

// A precompiled header takes about a quarter of this.
constexpr uintmax_t kMostCacheBytes = uintmax_t{1} << 30;
// Inductor keeps its headers in $TMPDIR/torchinductor_$USER, whatever it is told.
constexpr std::string_view kCacheName = "torchinductor";

[[noreturn]] void refuse_folder(const fs::path& folder, const char* why) {
  throw EnvironmentError(
      fmt::format("cannot keep temporary files in {}: {}; set TMPDIR", folder.string(), why));
}

// Workers load code from it, so nobody else may write there.
fs::path users_folder() {
  fs::path folder =
      fs::absolute(fs::temp_directory_path()) / fmt::format("stridefuzz-{}", getuid());
  struct stat about {};
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    refuse_folder(folder, std::strerror(errno));
  }
  if (lstat(folder.c_str(), &about) != 0 || about.st_uid != getuid()) {
    refuse_folder(folder, "it belongs to another user");
  }
  return folder;
}

uintmax_t bytes_in(const fs::path& folder) {
  uintmax_t bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) bytes += entry.file_size();
  }
  return bytes;
}

}  // namespace

Scratch::Scratch() {
  const fs::path home = users_folder();
  for (int number = 0;; ++number) {
    folder_ = home / std::to_string(number);
    fs::create_directory(folder_);
    // NFS grants an exclusive lock only on a file that is open for writing, which no folder can be.
    const std::string file = folder_.string() + ".lock";
    lock_ = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (lock_ >= 0 && flock(lock_, LOCK_EX | LOCK_NB) == 0) break;
    if (errno != EWOULDBLOCK) refuse_folder(folder_, std::strerror(errno));
    close(lock_);
  }
}

Scratch::~Scratch() {
  trim();
  close(lock_);
}

Variables Scratch::variables(const std::string& device) const {
  const fs::path cache = folder_ / fmt::format("{}-{}", kCacheName, device);
  return {{"TMPDIR", folder_},
          {"TORCHINDUCTOR_CACHE_DIR", cache},
          {"TRITON_CACHE_DIR", cache / "triton-kernels"}};
}

void Scratch::trim() const noexcept {
  try {
    const bool keeps_cache = bytes_in(folder_) < kMostCacheBytes;
    for (const fs::path& path : fs::directory_iterator(folder_)) {
      if (!keeps_cache || !path.filename().string().starts_with(kCacheName)) fs::remove_all(path);
    }
  } catch (const fs::filesystem_error&) {
    return;  // Something else is clearing it up.
  }
}

}  // namespace stridefuzz
