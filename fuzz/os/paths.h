#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "program/build_info.h"

// The other parts of stridefuzz, which lie beside the running binary.
namespace stridefuzz {

inline std::filesystem::path own_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

inline std::string python_launcher() { return own_folder() / "python" / "launch.py"; }
inline std::string engine_binary() { return own_folder() / "stridefuzz-engine"; }

inline std::string from_environment(const char* name, std::string_view otherwise) {
  const char* value = std::getenv(name);
  return std::string(value != nullptr ? value : otherwise);
}
// The command of an installed wheel says which environment it is in.
inline std::string default_python() {
  return from_environment("STRIDEFUZZ_PYTHON",
                          kBuiltForPython.empty() ? "python3" : kBuiltForPython);
}
inline std::filesystem::path torch_folder() {
  return from_environment("STRIDEFUZZ_TORCH", kBuiltForTorchFolder);
}

}  // namespace stridefuzz
