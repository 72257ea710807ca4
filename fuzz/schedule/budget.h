#pragma once

#include <functional>
#include <mutex>

#include "fuzz/sources/sources.h"
#include "fuzz/store/contents.h"
#include "oracle/witness/priority.h"

namespace stridefuzz {

// Work that takes time from the search, in the order in which it goes. `extreme` is a wrong result
// that may need NaN, infinities, huge or tiny numbers, or a strided out= tensor.
enum class Urgency : uint8_t { grave, grave_but_long, retest, extreme, lesser, costly };

// What a new bug, or so much newly reached code, adds to a claim on time.
double gain_from(Priority priority, Severity severity);
double gain_from_code(size_t newly_reached);

// Where a campaign's time goes: to searching or to triage and retests, and within the search to
// which source and which pipeline. Seconds are those of all jobs together.
class Budget {
 public:
  struct Terms {
    std::optional<double> seconds;  // With none, nothing has to wait.
    bool limits_triage = true;
    std::function<double()> elapsed;
  };
  explicit Budget(Terms terms) : terms_(std::move(terms)) {}

  bool is_timed() const { return terms_.seconds.has_value(); }
  bool limits_triage() const { return is_timed() && terms_.limits_triage; }
  bool allows(Urgency urgency) const;
  // In a timed run: so many that a pack is a small part of the run, and ends within it.
  size_t calls_in_pack() const;
  // While pipelines have yet to compare anything, the search goes first.
  void set_starting(size_t pipelines);
  // Checking is not charged: it is all the time that is left.
  void charge_generating(double seconds);
  void charge(Urgency urgency, double seconds);
  // Gives the counts their shares of the CPU time.
  void share_out(Counts& counts) const;

  // A source's or a pipeline's claim fades as it uses time, and grows with what it yields.
  void charge(const Source& source, double seconds);
  void reward(const Source& source, double gain);
  double boost_of(const Source& source) const;

  // Stride scheduling: an account's clock goes the slower, the more it deserves, and a pipeline may
  // run while its clock is behind that of the cheapest ones, which have one account between them.
  void open_account(const Target& target, bool is_cheapest);
  bool is_due(const Target& target) const;
  // A turn is taken to cost the usual until it is over, so that not all jobs begin one at once.
  void begin_turn(const Target& target);
  void end_turn(const Target& target, double seconds);
  void reward(const Target& target, double gain);

 private:
  struct Account {
    double importance = 0;
    double usual_turn = 0;
    double clock = 0;
    double seconds = 0;
    // It starts out as if it had just paid its way.
    double recent_gain = 1;
    double recent_seconds = kFairSeconds;

    double boost() const;
    double weight() const;
    void spend(double time);
  };
  // At one unit of gain in so many seconds, an account gets half of what gain can earn it.
  static constexpr double kFairSeconds = 20;

  Account& account_of(const Target& target);

  const Terms terms_;
  mutable std::mutex mutex_;
  TimeSpent spent_;
  double on_lesser_ = 0;
  size_t starting_ = 0;
  std::map<std::string, Account> of_sources_;
  std::map<std::string, Account> of_targets_;
  Account of_cheapest_;
};

}  // namespace stridefuzz
