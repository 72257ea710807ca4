#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "fuzz/schedule/budget.h"
#include "generators/coverage.h"
#include "oracle/reduce/exclude.h"

namespace stridefuzz {

// A program that waits for a pipeline.
struct Offer {
  Program program;
  const Source* source = nullptr;  // None for one that was made from bytes.
  Exclusions exclusions;  // What the pipelines that it is built on get wrong in the program.
  std::shared_ptr<std::once_flag> counted;  // The first pipeline to compare it counts it as valid.
};

// Programs for one target, to be compiled together.
struct Assignment {
  Target target;
  std::vector<Offer> offers;
};

// Shares the programs out. The cheapest targets get each. Every other gets the most novel ones,
// after what it has had so far: in a timed run as many as its account allows, and otherwise one in
// so many, so that the seed alone decides.
class Schedule {
 public:
  Schedule(const std::vector<Target>& targets, bool is_guided, Budget& budget);

  // Before the first offer: a pipeline whose loops are screened then gets programs for its kernels.
  void rely_on_screens(const std::function<bool(const Target&)>& is_lacking);

  // Those of the cheapest that take one program at a time.
  const std::vector<Target>& immediate() const { return immediate_; }
  // Offers the others a program, with what the immediate targets found in it. Returns what is due.
  std::vector<Assignment> offer(const Offer& offer, const Features& features,
                                const std::vector<Hit>& hits);
  // In a timed run, each pipeline gets short turns out of order until it has compared something.
  void note_turn(const Target& target, bool has_compared);
  // At the end: what is waiting for a target that gets every program, or has had none.
  std::vector<Assignment> flush();

 private:
  // A source, and whether it is for its heavy calls, which would take the time of all the others.
  using Claim = std::pair<const Source*, bool>;
  struct Waiting {
    Offer offer;
    Features features;
    Claim claim;
  };
  struct Queue {
    Target target;
    size_t period = 1;
    int first_turns = 0;  // That it may still take.
    bool is_in_first_turn = false;
    size_t offered = 0;
    size_t taken = 0;
    std::deque<Waiting> waiting;
    // A compiler has one way to treat all pointwise operators, and one for all derived forms.
    Coverage coverage{/*worth_of_minor=*/0.15, /*overhead=*/1};
    std::map<Claim, double> clocks;  // The claim with the least is next.
    bool is_training_turn = true;
    bool is_for_kernels = false;  // Another pipeline screens all that comes before those.
  };

  // The most that one turn takes.
  struct Room {
    size_t programs = 0;
    size_t calls = 0;
  };

  Room room_in(const Queue& queue) const;
  void count_starting();
  bool is_due(const Queue& queue) const;
  double stride_of(const Claim& claim, const Queue& queue) const;
  void withdraw_from_twins(const Offer& offer, const Queue& taker);
  Assignment take_from(Queue& queue);

  const bool is_guided_;
  Budget& budget_;
  std::vector<Target> immediate_;
  std::mutex mutex_;
  std::vector<Queue> queues_;
};

// With static sizes a pipeline starts anew for each shape, which a new program would use better.
// This keeps the bindings that it serves from its first trace, and drops a backward that it would
// not run.
Program fitted_to(const Target& target, Program program);

}  // namespace stridefuzz
