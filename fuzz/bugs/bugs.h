#pragma once

#include <mutex>

#include "fuzz/store/known.h"
#include "oracle/locate/locate.h"

namespace stridefuzz {

// A location and a kind of mismatch, with each way in which it was shown.
struct Bug : KnownFinding {
  enum class State : uint8_t { unconfirmed, claimed, reported, fixed };

  State state = State::unconfirmed;
  int attempts = 0;
  Kind kind = Kind::stride;  // Known once a hit has been counted.
  uint64_t hits = 0;         // In this run.
  bool is_known = false;     // The --known file has it.
  bool is_of_this_run = false;
  // The --known file has no more than its id and conditions, so it covers any trigger.
  bool is_wide = false;

  // One that gives no repro from one program may from another, but it is not tried for ever.
  bool takes_hits() const {
    return state == State::claimed || state == State::reported || attempts == 4;
  }
};

// Decides which bug a hit is. It runs nothing, and all jobs share it.
class Bugs {
 public:
  explicit Bugs(const KnownFindings& known);
  void inherit(const Record& record);
  // Whatever looks like a fixed bug is looked into, unless the --known file has it.
  void set_fixed(const std::string& id);

  // The ids that the hit may go by: its bug's, those of a second bug at its location, and the names
  // of its trigger, which an earlier release took for ids.
  static std::vector<std::string> ids_of(const Hit& minimised, const Location& location);

  struct Bucket {
    std::string id;
    bool is_new = false;             // The caller is to confirm it, and then to call settle().
    std::optional<Trigger> trigger;  // The hit's, if the bug did not have it.
  };
  // Each of these counts the hit for the bug that it returns.

  // Goes by the hit's symptom, and by what its program holds.
  std::optional<Bucket> recognise(const Hit& hit);
  // Goes by the hit's location, if its program has all that one of that bug's triggers needs.
  std::optional<Bucket> bucket_roughly(const Hit& hit, const Location& location);
  // A fully minimised hit whose needs are at odds with a bug's triggers is another bug.
  Bucket bucket(const Hit& minimised, const Location& location);
  // A case as it is written has no triggers to tell apart. `cause` is settled.
  Bucket bucket_case(const Cause& cause, const Mismatch& evidence, const Target& target,
                     const Location& location);
  // For a bug that the caller has told. If the hit shows its operator, that becomes a trigger.
  Bucket count_hit(const std::string& id, const Hit& hit, bool shows_operator,
                   const std::optional<CompilerStep>& step = {});
  void count_hit(const std::string& id, Kind kind);

  // The steps of Inductor's that the bugs which may be in the hit's program are gone without.
  std::vector<std::pair<CompilerStep, std::string>> suspect_steps(const Hit& hit) const;
  void learn(const std::string& id, const Pattern& pattern);
  // `condition` is what confirming has told of the operands.
  void settle(const std::string& id, bool is_confirmed,
              const std::optional<OperandCondition>& condition = {});
  // A stored finding of an earlier release has been located. Returns the id that it has from now
  // on.
  std::string join(const Record& earlier, const Hit& minimised, const Location& location);

  // Those of any bug that minimising the hit could stray into, by lowering its rank.
  std::vector<OperandCondition> conditions_below(const Hit& hit) const;
  // An empty one for an id that it does not have.
  Bug operator[](const std::string& id) const;
  void for_each(const std::function<void(const std::string&, const Bug&)>& visit) const;

 private:
  struct Sighting;

  bool covers(const std::string& id, const Sighting& seen) const;
  std::string free_id(const Sighting& seen) const;
  Bucket add_to(const std::string& id, const Sighting& seen);
  Bucket claim(const std::string& id, const Trigger& trigger, Kind kind);

  mutable std::mutex mutex_;
  std::map<std::string, Bug> bugs_;
};

}  // namespace stridefuzz
