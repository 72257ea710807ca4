#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>

#include "oracle/blame/judge.h"

namespace stridefuzz {

// Minimising a wrong layout in Inductor takes as long as checking dozens of programs, and most do
// no harm. So in a timed run they wait here, and get only a share of the time.
class Backlog {
 public:
  using Seconds = std::chrono::duration<double>;

  static bool takes(const Verdict& verdict);
  // Returns the oldest, if that has to make room.
  std::optional<Verdict> add(Verdict verdict);
  // The oldest, if the share allows. `elapsed` is the time of all jobs together.
  std::optional<Verdict> next(Seconds elapsed);
  void charge(Seconds time);
  std::deque<Verdict> take_all();

 private:
  std::mutex mutex_;
  std::deque<Verdict> waiting_;
  Seconds spent_{};
};

}  // namespace stridefuzz
