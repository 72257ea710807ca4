#pragma once

#include "fuzz/store/record.h"
#include "fuzz/workers/workers.h"

namespace stridefuzz {

struct Retested {
  enum class Outcome : uint8_t { fails, passes, cannot_tell };

  Outcome outcome = Outcome::cannot_tell;
  std::string remark;
};

// Tries a stored finding again. Its status changes only if its program and its repro, in a fresh
// process, both say so.
Retested retest(Workers& workers, const Record& record, const std::filesystem::path& folder);

// The cheapest first, and among the expensive ones those that have waited longest.
void sort_for_retesting(std::vector<Record>& records);

}  // namespace stridefuzz
