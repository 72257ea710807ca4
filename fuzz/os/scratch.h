#pragma once

#include <filesystem>

#include "fuzz/os/process.h"

namespace stridefuzz {

// One worker's folder for temporary files and compile caches. It is the first of the user's
// numbered folders that nobody holds, so the next campaign finds Inductor's headers compiled, and
// clears up after one that was killed.
class Scratch {
 public:
  // Throws EnvironmentError.
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Each device has a cache of its own, since the mock GPU's timings and kernels are no real one's.
  Variables variables(const std::string& device) const;
  std::filesystem::path file(const char* name) const { return folder_ / name; }
  // Removes all but the cache, and that too if it has grown large. No worker may be running.
  void trim() const noexcept;

 private:
  std::filesystem::path folder_;
  int lock_ = -1;
};

}  // namespace stridefuzz
