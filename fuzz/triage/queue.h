#pragma once

#include <list>
#include <mutex>

#include "fuzz/schedule/budget.h"

namespace stridefuzz {

// The hit's program, with all that a later run needs to tell whether it can show the same.
std::string text_of(const Hit& hit, const Environment& environment,
                    const std::vector<Expectation>& expected = {});

// As a worker takes it.
Program program_of(const StoredJob& job);

// Null for the kind of a later release.
const KindInfo* kind_named(std::string_view name);

// A hit on its way to a bug.
struct TriageJob {
  std::string id;
  StoredJob stored;
  std::optional<Hit> hit;  // None for a job of an earlier run, whose program has to be run again.

  Urgency urgency() const;
};

// The hits that wait for triage, the gravest first.
class TriageQueue {
 public:
  static constexpr ptrdiff_t kMostOfOneSymptom = 200;

  // False if there is no room for it. `store` hears of the job before anybody can take it.
  using Store = std::function<void(const std::string& id, const StoredJob&)>;
  bool add(TriageJob job, const Store& store);
  // The next of at least this urgency, which stays in the queue until it is finished or put back.
  std::optional<TriageJob> take(Urgency least);
  void finish(const std::string& id);
  void put_back(TriageJob job);
  bool has_job(const std::string& id);
  // Whether a hit of another symptom waits, which would go before a witness.
  bool has_other_hit(const std::string& symptom) const;
  // Whether several wrong results wait.
  bool is_crowded() const;
  bool has_symptom(const std::string& symptom) const;
  // Takes those that wait and pass the test out of the queue.
  std::vector<TriageJob> remove_if(const std::function<bool(const TriageJob&)>& test);

 private:
  struct Place {
    TriageJob job;
    bool is_taken = false;
  };

  std::list<Place>::iterator place_of(const std::string& id);

  mutable std::mutex mutex_;
  std::list<Place> places_;
};

}  // namespace stridefuzz
