#pragma once

#include <sys/types.h>

#include <filesystem>

namespace stridefuzz {

// Where watched processes save calls. A process of its own removes them when this object or this
// process ends, so a user's weights do not outlive even a `kill -9`.
class CaptureFolder {
 public:
  // It is made in `parent`. This process must have no other thread yet.
  explicit CaptureFolder(const std::filesystem::path& parent);
  CaptureFolder(const CaptureFolder&) = delete;
  CaptureFolder& operator=(const CaptureFolder&) = delete;
  ~CaptureFolder();

  const std::filesystem::path& path() const { return path_; }
  // For a folder in it that a repro needs.
  static void keep(const std::filesystem::path& capture);

 private:
  std::filesystem::path path_;
  int lifeline_ = -1;
  pid_t cleaner_ = -1;
};

}  // namespace stridefuzz
