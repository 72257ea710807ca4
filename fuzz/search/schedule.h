#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "fuzz/search/budget.h"
#include "fuzz/search/themes.h"
#include "generators/coverage.h"
#include "oracle/reduce/exclude.h"

namespace stridefuzz {

// A program, with what the pipelines that a target is built on get wrong in it.
struct Offer {
  Program program;
  Exclusions exclusions;
  size_t calls_to_blame = 0;                // Among those. The rest only make way for newer calls.
  std::shared_ptr<std::once_flag> counted;  // The first pipeline to compare it counts it as valid.
  Theme theme = Theme::plain;
};

// Programs for one target, to be compiled together.
struct Assignment {
  Target target;
  std::vector<Offer> offers;
};

// Shares the programs out. The cheapest targets get each. Every other gets the most novel ones,
// after what it has had so far: in a timed run as many as its budget allows, and otherwise one in
// so many, so that the seed alone decides.
class Schedule {
 public:
  Schedule(const std::vector<Target>& targets, bool is_guided, bool is_timed);

  // Those of the cheapest that take one program at a time.
  const std::vector<Target>& immediate() const { return immediate_; }
  // Offers the others a program, with what the immediate targets found in it. Returns what is due.
  std::vector<Assignment> offer(const Offer& offer, const Features& features,
                                const std::vector<Hit>& hits);
  // What an assignment took. The cheapest targets have one budget between them.
  void charge(const Target& target, double seconds);
  void reward(const Target& target, double gain);
  // At the end: what is waiting for a target that gets every program, or has had none.
  std::vector<Assignment> flush();

 private:
  struct Waiting {
    Offer offer;
    Features features;
  };
  struct Queue {
    Target target;
    size_t period = 1;
    Budget budget;
    size_t offered = 0;
    size_t taken = 0;
    std::deque<Waiting> waiting;
    // A compiler has one way to treat all pointwise operators, and one for all derived forms.
    Coverage coverage{/*worth_of_minor=*/0.15, /*overhead=*/1};
    // By operator, and with a backward or not.
    std::map<std::pair<std::string, bool>, int> times_given;
    bool is_training_turn = true;
    std::vector<Theme> themes = theme_turns({target});
  };

  bool is_due(const Queue& queue) const;
  Budget& budget_of(const Target& target);
  static Theme theme_due(const Queue& queue);
  double appeal_of(const Waiting& waiting, const Queue& queue) const;
  Assignment take_from(Queue& queue) const;

  const bool is_guided_;
  const bool is_timed_;
  std::vector<Target> immediate_;
  std::mutex mutex_;
  std::vector<Queue> queues_;
  Budget of_cheapest_{1, 0};
};

// With static sizes a pipeline starts anew for each shape, which a new program would use better.
// This keeps the bindings that it serves from its first trace, and drops a backward that it would
// not run.
Program fitted_to(const Target& target, Program program);

}  // namespace stridefuzz
