#include "fuzz/matrix.h"

#include <algorithm>

namespace stridefuzz {

std::vector<std::vector<std::string>> rows_of(const Matrix& matrix, bool only_mismatches) {
  std::vector<std::vector<std::string>> rows{{"operator", "pipeline", "phase"}};
  rows[0].insert(rows[0].end(), kLayoutClassNames.begin(), kLayoutClassNames.end());
  for (const auto& [key, cells] : matrix) {
    const auto& [op, pipeline, phase] = key;
    if (only_mismatches &&
        std::ranges::all_of(cells, [](const Cell& x) { return x.kinds.empty(); })) {
      continue;
    }
    rows.push_back({op, pipeline, std::string(name_of(phase))});
    for (const Cell& cell : cells) rows.back().push_back(cell.text());
  }
  return rows;
}

}  // namespace stridefuzz
