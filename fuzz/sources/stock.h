#pragma once

#include "generators/dice.h"
#include "generators/patterns.h"
#include "pipelines/pipeline.h"

namespace stridefuzz {

// What a run's sources have to work with. Each list is in an order of the seed's.
struct Stock {
  std::vector<Target> targets;
  bool is_guided = true;
  bool varies_programs = true;  // Their length is not fixed.
  bool has_named_ops = false;
  bool takes_writes = true;
  bool sweeps_kernels = false;
  bool takes_programs = true;
  bool takes_scenarios = false;
  bool takes_blocks = false;

  std::vector<std::string> aims;          // The operators with an entry in the table.
  std::vector<std::string> from_schemas;  // The others.
  std::vector<std::string> kernels;       // Those with an eager kernel of their own.
  std::vector<std::string> numerics;
  std::vector<std::string> operators;  // Each is there the more often, the more its rule branches.
  std::vector<std::string> links;      // Those that passes and the scheduler rewrite.
  std::vector<std::string> changed;    // Those that a diff touches.

  std::vector<Program> parents;           // From --corpus.
  std::vector<CompilerPattern> patterns;  // Inductor's, and a user's.
  std::vector<CompilerPattern> fusions;   // In their place, for a user's backend.
  std::vector<CompilerPattern> examples;  // Calls of custom operators.
  std::vector<CompilerPattern> reaching;  // Earlier programs that ran the functions in a diff.
};

// By operator: the branches in the rule by which Inductor generates code for it. 0: it has none.
using Branches = std::map<std::string, int>;

// With the lists of operators, and nothing of the user's.
Stock stock_for(const std::vector<Target>& targets, const Policy& policy, uint64_t seed,
                bool is_guided = true, const Branches& branches = {});

template <typename Item>
std::vector<Item> shuffled(const std::vector<Item>& items, uint64_t seed) {
  SeededChoices choices(~seed, UINT64_MAX);
  std::vector<Item> result;
  for (const int64_t index : Dice(choices).permutation(std::ssize(items)))
    result.push_back(items[index]);
  return result;
}

}  // namespace stridefuzz
