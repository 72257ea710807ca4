#pragma once

#include <mutex>

#include "fuzz/store/code_report.h"
#include "fuzz/workers/code_reached.h"

namespace stridefuzz {

// What all of a campaign's workers have reached in PyTorch's compiler.
class CodeCoverage {
 public:
  // Returns how much of it is new, in lines and branches. A pattern or a shape counts as several.
  size_t add(const CodeReached& reached);
  // What there is to reach.
  void expect(CodeCensus census);
  void expect_pattern(const std::string& name);

  CodeReport report();
  // Those of the lines that no worker has run.
  NumbersByName unreached(NumbersByName lines);

 private:
  std::mutex mutex_;
  CodeReached all_;
  CodeCensus census_;
  std::set<std::string> patterns_;
};

}  // namespace stridefuzz
