#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "oracle/mismatch.h"

// What `sweep` finds.
namespace stridefuzz {

struct Cell {
  bool compared = false;
  bool refused = false;
  std::set<Kind> kinds;

  // The kinds of mismatch, or "ok", or "refused", or "-" if no valid call was made.
  std::string text() const {
    std::string found;
    for (const Kind kind : kinds) found += (found.empty() ? "" : ",") + std::string(name_of(kind));
    return !found.empty() ? found : compared ? "ok" : refused ? "refused" : "-";
  }
};

// For each operator, pipeline and phase, a cell for each layout class.
using Matrix = std::map<std::tuple<std::string, std::string, Phase>,
                        std::array<Cell, kLayoutClassNames.size()>>;

// With a heading.
std::vector<std::vector<std::string>> rows_of(const Matrix& matrix, bool only_mismatches);

}  // namespace stridefuzz
