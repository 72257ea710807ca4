#pragma once

#include "oracle/witness/finding.h"

namespace stridefuzz {

// How much of a campaign's time a target deserves before anything is known of what it finds: the
// nearer it is to what users run, the more.
double importance_of(const Target& target);
// What a finding, or so much newly reached code, adds to a target's claim on time.
double gain_from(Severity severity);
double gain_from_code(size_t newly_reached);

// A target's account of time, for stride scheduling: its clock goes the slower, the more it
// deserves, and it may run while that is behind.
class Budget {
 public:
  // It is taken to cost `usual_turn` seconds a turn until the turn is over, so that all jobs do not
  // start on it at once. It begins with a debt of `start_up` seconds.
  Budget(double importance, double usual_turn, double start_up = 0);

  bool is_behind(const Budget& other) const { return clock_ <= other.clock_; }
  void begin_turn() { clock_ += usual_turn_ / weight(); }
  void end_turn(double seconds);
  void reward(double gain) { recent_gain_ += gain; }

 private:
  double weight() const;

  double importance_;
  double usual_turn_;
  // Both fade as it uses time. They start out as if it had just paid its way.
  double recent_gain_ = 1;
  double recent_seconds_;
  double clock_;
};

}  // namespace stridefuzz
