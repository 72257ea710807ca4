#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "generators/coverage.h"
#include "oracle/reduce/exclude.h"

namespace stridefuzz {

// A program, with what the pipelines that a target is built on get wrong in it.
struct Offer {
  Program program;
  Exclusions exclusions;
  size_t calls_to_blame = 0;                // Among those. The rest only make way for newer calls.
  std::shared_ptr<std::once_flag> counted;  // The first pipeline to compare it counts it as valid.
};

// Programs for one target, to be compiled together.
struct Assignment {
  Target target;
  std::vector<Offer> offers;
};

// Shares the programs out. The targets with the least period get each at once. Every other gets one
// in so many as its period is longer: the most novel, after what it has had so far.
class Schedule {
 public:
  Schedule(const std::vector<Target>& targets, bool is_guided);

  const std::vector<Target>& immediate() const { return immediate_; }
  // Offers the others a program, with what the immediate targets found in it. Returns what is due.
  std::vector<Assignment> offer(const Program& program, const Features& features,
                                const std::vector<Hit>& hits,
                                const std::shared_ptr<std::once_flag>& counted = {});
  // Holds a target to its share from now on. For all the immediate ones, any of them will do.
  void charge(const Target& target, double seconds);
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
    size_t offered = 0;
    std::deque<Waiting> waiting;
    // A compiler has one way to treat all pointwise operators, and one for all derived forms.
    Coverage coverage{/*worth_of_minor=*/0.15, /*overhead=*/1};
    std::map<std::pair<std::string, bool>, int>
        times_given;  // By operator, and with a backward or not.
    double seconds = 0;
    bool has_had_any = false;
    bool is_training_turn = false;
    bool is_turn_of_writes = false;
  };

  static double novelty_of(const Waiting& waiting, const Queue& queue);
  static void keep_one_kind(Queue& queue);
  Assignment take_from(Queue& queue) const;

  const bool is_guided_;
  std::vector<Target> immediate_;
  std::mutex mutex_;
  std::vector<Queue> queues_;
  int base_share_ = 0;       // Of the targets that get every program,
  double base_seconds_ = 0;  // and what they have been charged.
};

// With static sizes a pipeline starts anew for each shape, which a new program would use better.
// This keeps the bindings that it serves from its first trace, and drops a backward that it would
// not run.
Program fitted_to(const Target& target, Program program);

}  // namespace stridefuzz
