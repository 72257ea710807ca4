#pragma once

#include "fuzz/watch/captures.h"
#include "oracle/compare/local_tally.h"

namespace stridefuzz {

// What a watched process is told as it starts.
struct WatchTerms {
  LocalScreen screen;
  double share = 0;      // Of its time, which checks may take
  double allowance = 0;  // beyond so many seconds.
  double timeout = 0;
  bool wants_saved_calls = false;  // They are to be checked in another pipeline than their own.
};
STRIDEFUZZ_JSON(WatchTerms, screen, share, allowance, timeout, wants_saved_calls)

// Judges what the processes of a command measure, while it runs.
//
// python/stridefuzz/_watch/supervisor.py sends lines of JSON. The first has `python`, and is
// answered with the terms. Each later one has a `function`, its `calls` since the last, and maybe a
// `check`. The answer says whether that `is_complete`, and whether it `wants_saved_call`.
class LiveChecks {
 public:
  struct Function {
    WatchedFunction about;
    LocalTally tally;
    uint64_t calls = 0;
  };

  LiveChecks(WatchTerms terms, std::function<void(const std::string&)> say)
      : terms_(terms), say_(std::move(say)) {}

  std::string answer(const std::string& line);

  // In the order of their first calls.
  const std::vector<Function>& functions() const { return functions_; }
  const std::string& python() const { return python_; }
  // Why a message could not be read.
  const std::string& failure() const { return failure_; }

 private:
  Json answer_to(const Json& message);

  const WatchTerms terms_;
  const std::function<void(const std::string&)> say_;
  std::vector<Function> functions_;
  std::set<std::string> said_;
  std::string python_;
  std::string failure_;
};

}  // namespace stridefuzz
