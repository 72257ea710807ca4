#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace stridefuzz {

// How much of PyTorch's compiler a run has reached. docs/inductor.md describes each field.
struct CodeReport {
  struct File {
    uint64_t lines = 0;  // In its functions.
    uint64_t reached = 0;
    uint64_t branches = 0;
    std::set<std::string> never_called;
  };

  std::map<std::string, File> files;  // By their paths in PyTorch.
  std::set<std::string> patterns_applied;
  std::set<std::string> patterns_not_applied;
  std::set<std::string> kernel_shapes;

  uint64_t size() const {
    uint64_t sum = patterns_applied.size() + kernel_shapes.size();
    for (const auto& entry : files) sum += entry.second.reached;
    return sum;
  }
};

}  // namespace stridefuzz
