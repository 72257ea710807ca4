#include "fuzz/schedule/code_coverage.h"

#include <algorithm>

namespace stridefuzz {
namespace {

constexpr size_t kLinesInPattern = 20;

template <typename Item>
size_t count_added(std::set<Item>& all, const std::set<Item>& more) {
  const size_t before = all.size();
  all.insert(more.begin(), more.end());
  return all.size() - before;
}

}  // namespace

size_t CodeCoverage::add(const CodeReached& reached) {
  const std::lock_guard lock(mutex_);
  size_t added = kLinesInPattern * (count_added(all_.patterns, reached.patterns) +
                                    count_added(all_.kernel_shapes, reached.kernel_shapes));
  for (const auto& [file, lines] : reached.lines) added += count_added(all_.lines[file], lines);
  for (const auto& [file, ways] : reached.branches) added += count_added(all_.branches[file], ways);
  return added;
}

void CodeCoverage::expect(CodeCensus census) {
  const std::lock_guard lock(mutex_);
  census_ = std::move(census);
}

void CodeCoverage::expect_pattern(const std::string& name) {
  const std::lock_guard lock(mutex_);
  patterns_.insert(name);
}

NumbersByName CodeCoverage::unreached(NumbersByName lines) {
  const std::lock_guard lock(mutex_);
  for (auto& [file, numbers] : lines) {
    const std::set<int64_t>& reached = all_.lines[file];
    std::erase_if(numbers, [&](int64_t line) { return reached.contains(line); });
  }
  std::erase_if(lines, [](const auto& x) { return x.second.empty(); });
  return lines;
}

CodeReport CodeCoverage::report() {
  const std::lock_guard lock(mutex_);
  CodeReport report{.patterns_applied = all_.patterns, .kernel_shapes = all_.kernel_shapes};
  for (const std::string& name : patterns_) {
    if (!all_.patterns.contains(name)) report.patterns_not_applied.insert(name);
  }
  for (const auto& [path, functions] : census_) {
    const std::set<int64_t>& reached = all_.lines[path];
    const auto is_reached = [&](int64_t line) { return reached.contains(line); };
    CodeReport::File& file = report.files[path];
    std::set<int64_t> all;
    for (const auto& [name, lines] : functions) {
      all.insert(lines.begin(), lines.end());
      // Of a file that was never entered, the names would say no more.
      if (!reached.empty() && std::ranges::none_of(lines, is_reached))
        file.never_called.insert(name);
    }
    file.lines = all.size();
    file.reached = std::ranges::count_if(all, is_reached);
    file.branches = all_.branches[path].size();
  }
  return report;
}

}  // namespace stridefuzz
