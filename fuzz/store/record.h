#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/store/trigger.h"
#include "oracle/witness/priority.h"

namespace stridefuzz {

// A finding's files, by their names in findings/ID.
using Files = std::map<std::string, std::string>;

struct NamedLayout {
  std::string name;
  Geometry geometry;
};

enum class FindingStatus : uint8_t { is_new, regressed, known, fixed };
NLOHMANN_JSON_SERIALIZE_ENUM(FindingStatus, {{FindingStatus::is_new, "new"},
                                             {FindingStatus::regressed, "regressed"},
                                             {FindingStatus::known, "known"},
                                             {FindingStatus::fixed, "fixed"}})

using OptionalText = std::optional<std::string>;
inline OptionalText unless_empty(const std::string& text) {
  return text.empty() ? OptionalText() : text;
}

template <typename Item>
void add_missing(std::vector<Item>& items, const std::vector<Item>& more) {
  for (const Item& item : more) {
    if (std::ranges::count(items, item) == 0) items.push_back(item);
  }
}

// A finding as a folder stores it. A round is a run, with those before it that were killed, or
// a merge.
struct Record {
  // docs/reference/summary.md describes these. A later build may store names that this one lacks.
  struct Details {
    std::string title;
    std::string pipeline;
    bool dynamic = false;
    std::string phase;
    std::string kind;
    OptionalText op;
    uint64_t ops = 0;
    std::string expected;
    std::string actual;
    OptionalText message;  // An error's whole one.
    std::string repro;     // These five are paths from the campaign's folder.
    OptionalText program;
    OptionalText witness;
    OptionalText issue;
    OptionalText cuda_repro;
    bool caveat = false;
    Severity severity = Severity::metadata;
    std::string stage;
    std::optional<Place> rule;
    std::optional<Place> raised_at;
    OptionalText condition;
    std::vector<std::string> when;  // Each is an OperandCondition.
    OptionalText first_backend;
    std::optional<FailureRate> flaky;
    MinimisingCost minimising;
    std::string device;
    std::vector<NamedLayout> inputs;
    std::vector<NamedLayout>
        results;  // Eager's and the pipeline's, where layouts are what differs.
    // Its files came in another folder's database. Release f0a9018 did not record that.
    std::optional<bool> merged;
    bool simulated = false;
    Json options = Json::object();
    OptionalText pass;
    std::optional<Origin> source;
    OptionalText workaround;
    std::optional<Reach> reach;  // Earlier releases did not record these.
    bool eager_at_fault = false;
    OptionalText law;
    OptionalText rule_law;
    OptionalText law_note;
    std::optional<Location> location;
    std::vector<Trigger> triggers;  // The first is the repro's.
    OptionalText kernel;
    std::optional<uint64_t> step;
    Priority priority = Priority::low;
    std::string priority_reason;

    std::optional<Target> target() const {
      const Pipeline* known = pipeline_named(pipeline);
      return known != nullptr ? std::optional(Target{known, dynamic}) : std::nullopt;
    }
  };

  std::string id;
  Details what;
  FindingStatus change = FindingStatus::is_new;  // The last one, which is never `known`.
  int64_t changed_in = 0;                        // The round of that change.
  std::string changed_on;                        // The PyTorch of that change.
  int64_t tested_in = 0;                         // The last round in which it failed or passed.
  std::string failed_on;                         // The last PyTorch in which it failed.
  std::string remark;                            // Why the last retest could not tell.
  double found_at = 0;                           // Unix time.
  double first_seen_s = 0;
  uint64_t hits = 0;
  std::vector<std::string> patterns;
  bool is_accepted = false;  // It is in the --known file, which gives the next two.
  std::string link;
  std::string note;

  bool is_located() const { return what.triggers.at(0).is_located(); }
  bool is_open() const { return change != FindingStatus::fixed; }
  FindingStatus status_in(int64_t round) const;
  bool is_new_or_regressed_in(int64_t round) const {
    return is_open() && status_in(round) != FindingStatus::known;
  }

  void fails(int64_t round, const std::string& torch);
  void passes(int64_t round, const std::string& torch);
};

// Without the paths that set_paths() gives it.
Record record_of(const Finding& finding, const std::string& device);

// Gives the record the location, unless no code was found.
void set_location(Record::Details& what, const Location& location);

// Gives a priority to a finding of an earlier release, which has none, by its stored program.
void rank_stored(Record::Details& what, const Files& files);

// New ones first, then by priority, by who gets hurt, and what is silent before what is loud.
void sort_for_reading(std::vector<Record>& records, int64_t round);

}  // namespace stridefuzz
