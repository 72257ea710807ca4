#pragma once

#include <deque>

#include "fuzz/campaign/replay.h"
#include "fuzz/ledger/ledger.h"

namespace stridefuzz {

// Tries each finding that a run has inherited again, from its files as the database has them. Its
// status changes only if its program and its repro, in a fresh process, both say so.
class Retests {
 public:
  explicit Retests(Ledger& ledger);

  // False if none is left. Only the end of the run can tell that one is fixed.
  bool retest_next(Workers& workers);

 private:
  Ledger& ledger_;
  std::mutex mutex_;
  std::deque<Record> waiting_;
};

}  // namespace stridefuzz
