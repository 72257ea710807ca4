#pragma once

#include "fuzz/bugs/bugs.h"
#include "oracle/reduce/exclude.h"

namespace stridefuzz {

// The calls that the search leaves out of a program, since they would only spoil a compile: those
// that meet a bug's trigger, and those that a backend or an exporter declines. The first few of a
// kind go through, and then one in so many, so that an entry can hide nothing for good.
class SkipList {
 public:
  // Counts so many calls of the program that were left out. `use.kind` is their operator, if any.
  using Count = std::function<void(const Exempted& use, const Target&, const Program&, uint64_t)>;
  // Whether the hit is of a bug that has been told of in another way.
  using IsListed = std::function<bool(const Hit&)>;

  SkipList(const Bugs& bugs, Count count, IsListed is_listed)
      : bugs_(bugs), count_(std::move(count)), is_listed_(std::move(is_listed)) {}

  // What is left of the program, or nothing. `exclusions` are those that the pipelines in
  // `screened` have shown, which have run the program itself, so nothing is guessed about them.
  std::optional<Program> rest_of(Runner& runner, const Program& program, const Target& target,
                                 Exclusions exclusions, const std::vector<Target>& screened,
                                 bool avoids_bugs);
  // A hang costs the timeout, so operators that have killed eager never go through.
  std::optional<Program> without_fatal_ops(const Program& program, const Target& target);
  void add_fatal_op(const std::string& op);

  // A pipeline that hides its nodes shows one bug of a program at a time. This is the hit's program
  // without the calls of its bug, or nothing if those are not known.
  std::optional<Program> behind(Runner& runner, const Hit& hit, const Target& target) const;

  // If a backend or an exporter has refused the program: finds the call, and returns the rest.
  std::optional<Program> past_refusal(Runner& runner, const Program& program, const Target& target,
                                      const Verdict& verdict);
  void note_accepted(Runner& runner, const Program& program, const Target& target);

 private:
  // By bug, or by operator and dtypes.
  using CallsByEntry = std::map<std::string, std::set<size_t>>;

  CallsByEntry triggering_calls(const Program& program, const FactsByRole& eager,
                                const Target& target, const std::vector<Target>& screened) const;
  void add_reported_below(Runner& runner, const Program& program, const Target& target,
                          const std::vector<Target>& screened, Exclusions& exclusions) const;
  bool goes_through(const std::string& entry, uint64_t first_few);
  std::optional<size_t> declined_call(Runner& runner, const Program& program,
                                      const std::vector<FactsByRole>& eager, const Target& target);

  const Bugs& bugs_;
  const Count count_;
  const IsListed is_listed_;
  std::mutex mutex_;
  std::map<std::string, uint64_t> times_met_;
  std::map<std::string, bool> is_declined_;  // By pipeline, operator and dtypes.
  std::set<std::string> fatal_ops_;
};

}  // namespace stridefuzz
