#pragma once

#include <functional>
#include <string>
#include <vector>

#include "oracle/compare/observation.h"

namespace stridefuzz {

// The native pipeline beside eager LibTorch, in this process.
struct NativeRunner final : Runner {
  std::string device = "cpu";
  std::vector<std::string> faults;
  // Whether eager's side has every node, as the minimiser needs. Judging does not.
  bool every_node = true;
  // Hears of each run as it begins, in case the process dies there.
  std::function<void(Side)> on_side = [](Side) {};

  Report run(const Program& program, const Target& target) override;

  // The graph after each pass, for each binding that needs a trace of its own.
  std::string describe(const Program& program) const;
};

}  // namespace stridefuzz
