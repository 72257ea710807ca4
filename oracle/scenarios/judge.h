#pragma once

#include "generators/scenarios/scenario.h"
#include "oracle/blame/judge.h"

namespace stridefuzz {

// One fact that is not the same on both sides.
struct ScenarioDifference {
  std::string kind;                  // A Kind's name.
  std::array<std::string, 2> texts;  // Eager's, and the pipeline's.
  double distance = 0;
  size_t line = 0;    // Of the statement that has yielded it.
  std::string place;  // These two are as in Mismatch.
  bool has_numbers = false;
};
STRIDEFUZZ_JSON(ScenarioDifference, kind, texts, distance, line, place, has_numbers)

// Lines are those of the scenario's own source.
struct ScenarioRun {
  std::optional<Error> invalid;  // Eager's. The steps before it are compared all the same.
  uint64_t steps = 0;
  uint64_t compiled_calls = 0;  // Those in which a graph ran.
  uint64_t cache_hits = 0;
  std::optional<Error> error;
  size_t error_line = 0;  // By which the pipeline had raised.
  std::vector<ScenarioDifference> differences;
  bool is_steady = true;  // Eager does the same again.
  double rounding = 0;    // The largest error of one rounding, in any of eager's results.
  std::optional<Death> death;
};

struct ScenarioVerdict {
  Verdict verdict;                   // It has no hits.
  std::optional<Mismatch> mismatch;  // The first.
  size_t line = 0;                   // By which that shows.
  uint64_t compiled_calls = 0;
};

ScenarioVerdict judge_scenario(const ScenarioRun& run, const Target& target);

}  // namespace stridefuzz
