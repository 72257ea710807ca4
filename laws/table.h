#pragma once

#include <map>

#include "laws/law.h"

// Which law each of eager's kernels follows. The native pipeline checks this at every node.
namespace stridefuzz::laws {

// On one device.
struct Laws {
  // For each result in turn, and the last for any further ones. Null where none holds.
  std::vector<const Law*> of_results;
  std::vector<size_t> ranks;  // Of the first result, if they hold only for some.

  // Null if there is none.
  const Law* of(size_t result, size_t rank) const;
  std::string text() const;
};

struct Entry {
  Laws cpu;
  Laws cuda;
};

// By schema name. It has the operators that reach a kernel, and no composite ones.
const std::map<std::string, Entry, std::less<>>& table();

}  // namespace stridefuzz::laws
