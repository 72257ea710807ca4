#pragma once

#include <deque>
#include <filesystem>
#include <mutex>
#include <vector>

#include "fuzz/search/themes.h"
#include "fuzz/search/turnstile.h"
#include "fuzz/workers/python_runner.h"
#include "fuzz/workers/setup.h"
#include "fuzz/workers/workers.h"
#include "generators/coverage.h"

namespace stridefuzz {

// Chooses a campaign's programs. For each it has several made, and takes the most novel. Most
// begin with each operator and layout class in turn; the rest may be mutants of those that reached
// something new. It looks at no verdict, so a seed gives the same programs with any number of jobs.
class Guide {
 public:
  // If not `is_guided`, it takes every program as it comes, and only measures.
  // Programs are numbered from `first`. Jobs generate side by side, and choose in that order, but
  // pass over one that keeps them waiting for longer than `patience`.
  Guide(uint64_t seed, bool is_guided, uint64_t first, std::chrono::milliseconds patience)
      : seed_(seed),
        is_guided_(is_guided),
        turnstile_(patience),
        count_(first),
        plain_count_(first),
        aimed_count_(first) {}

  // Before the first program: one in four is to be a mutant of these.
  void start_from(std::vector<Program> parents) { parents_ = std::move(parents); }
  // The same: what earlier runs have reached, and the texts of the programs that did.
  void inherit(const Features& features, const std::vector<std::string>& corpus);

  // The same: one in three is to spell one of these, or nearly; or more than half.
  void aim_at(std::vector<CompilerPattern> patterns, bool favours_them);

  // The same, for calls of custom operators. If there is nothing else to call, all programs are.
  void mutate_examples(std::vector<CompilerPattern> examples) { examples_ = std::move(examples); }

  // The same: three programs in four, or else every other, are to be short ones of these.
  void favour(const std::vector<std::string>& ops, bool mostly);

  // The same: one in three is to have the one of these whose turn it is.
  void take_turns(std::vector<Theme> themes) { themes_ = std::move(themes); }

  // The same, for a run that has no one aim: the kernels are to be swept, and half of the patterns'
  // turns are to go to numerics.
  void hunt_wrong_values() { hunts_wrong_values_ = true; }

  struct Next {
    uint64_t number = 0;
    Generated generated;
    Theme theme = Theme::plain;
  };
  using Generate = std::function<std::vector<Generated>(const Order&)>;
  // Nothing if its number would be `limit`.
  std::optional<Next> next(const Generate& generate, const Policy& policy, uint64_t limit);

 private:
  struct Plan {
    Order order;
    Theme theme = Theme::plain;
    bool mutates_corpus = false;  // Its parents can be drawn only when its turn has come.
  };

  // Operators that take turns, in an order of the seed's.
  struct Rota {
    std::vector<std::string> ops;
    uint64_t taken = 0;
  };

  void begin(const Policy& policy);
  Plan next_plan(const Policy& policy);
  std::vector<Program> parents_from_corpus(uint64_t number);
  Generated choose(const std::vector<Generated>& candidates, Theme theme);
  // `count` candidates, of so many calls.
  Order sized(const Policy& policy, int least_calls, int most_calls, uint64_t count) const;
  // They are to begin with the operator, and the layout, whose turn it is.
  Order aimed(Order order);
  // A long program of the operators whose turn it is.
  Order rotation(const Policy& policy);
  // A short one of writes and views, with a few other operators.
  Order writes(const Policy& policy) const;
  Plan plain(const Policy& policy);
  Theme next_theme() const;
  Order themed(Theme theme, const Policy& policy);
  Order around_pattern(const Policy& policy);
  Order around_example(const Policy& policy);
  Order favoured(const Policy& policy);
  Order open(const Policy& policy) const;
  Order from_parents(const Policy& policy) const;

  const uint64_t seed_;
  const bool is_guided_;
  Turnstile turnstile_;
  std::mutex mutex_;
  uint64_t count_;
  uint64_t plain_count_;
  bool has_begun_ = false;
  std::vector<std::string> aims_;
  uint64_t aimed_count_;
  std::vector<std::string> without_entries_;  // The other operators, in an order of the seed's.
  bool hunts_wrong_values_ = false;
  Rota kernels_;
  Rota numerics_;
  std::vector<Theme> themes_;
  Coverage coverage_;
  std::deque<Program> corpus_;
  std::vector<Program> parents_;
  std::vector<CompilerPattern> patterns_;
  uint64_t pattern_count_ = 0;
  bool favours_patterns_ = false;
  std::vector<CompilerPattern> examples_;
  uint64_t example_count_ = 0;
  std::vector<std::string> favoured_;
  uint64_t period_of_others_ = 1;
  uint64_t favoured_count_ = 0;
};

}  // namespace stridefuzz
