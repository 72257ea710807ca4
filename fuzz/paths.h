#pragma once

#include <filesystem>
#include <string>

// The other parts of stridefuzz, which lie beside the running binary.
namespace stridefuzz {

inline std::filesystem::path own_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

inline std::string python_launcher() { return own_folder() / "python" / "launch.py"; }
inline std::string engine_binary() { return own_folder() / "stridefuzz-engine"; }

}  // namespace stridefuzz
