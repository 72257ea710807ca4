#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {

Candidates drop_options(const Hit& hit) {
  const Program& program = hit.program;
  Candidates candidates{program};
  candidates[0].options.clear();
  const auto middle = std::next(program.options.begin(), std::ssize(program.options) / 2);
  candidates.emplace_back(program).options = {program.options.begin(), middle};
  candidates.emplace_back(program).options = {middle, program.options.end()};
  for (const auto& option : program.options)
    candidates.emplace_back(program).options.erase(option.first);
  return candidates;
}

// Many options only send a tiny tensor down the path of a large one. A bug that shows in the large
// one with no option is one that users meet, and one that a GPU can confirm.
Candidates outgrow_options(const Hit& hit) {
  constexpr int64_t kMostElements = 1 << 16;
  const Program& program = hit.program;
  Candidates candidates;
  if (program.options.empty()) return candidates;
  std::set<int64_t> sizes;
  for (const Input& input : program.inputs) {
    std::ranges::copy(evaluate(input.sizes, program.bindings[0]),
                      std::inserter(sizes, sizes.end()));
  }
  const auto propose = [&](Program grown) {
    const auto is_large = [&](const Input& x) {
      return geometry_of(x.sizes, Arrangement{}, grown.bindings[0]).numel() > kMostElements;
    };
    if (grown == program || std::ranges::any_of(grown.inputs, is_large)) return;
    candidates.emplace_back(grown).options.clear();
    candidates.emplace_back(grown).options = of_pytorch(program.options);
  };
  for (const int64_t factor : {9, 65, 1025}) {
    for (const int64_t size : sizes) {
      Program grown = program;
      for (Input& input : grown.inputs)
        std::ranges::replace(input.sizes, Size(size), Size(size * factor));
      propose(grown);
    }
  }
  return candidates;
}

}  // namespace stridefuzz
