#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace stridefuzz {

// What can be seen of a pipeline's work, which decides how a mismatch is blamed.
enum class Exposure : uint8_t {
  steps,    // It swaps single steps for others, so only a step can be at fault.
  nodes,    // Every node, and every step.
  results,  // Only results, from a trace with fake tensors.
  checks,   // Only results, and what its own checks raise.
};

// What the oracle and the scheduler need to know of a pipeline.
struct Pipeline {
  std::string_view name;
  std::string_view subject;  // How a finding's title names it.
  Exposure exposure = Exposure::results;
  // The rough cost of a program, in units of a static fake run. 0: there is no such mode.
  int static_cost = 1;
  int dynamic_cost = 0;

  bool exposes_nodes() const { return exposure <= Exposure::nodes; }
};

// Those that --pipeline takes, earliest in the stack first.
std::span<const Pipeline> pipelines();
// Also knows "eager", which is blamed for its own crashes. Null if there is no such pipeline.
const Pipeline* pipeline_named(std::string_view name);

// A pipeline, with static or with symbolic sizes.
struct Target {
  const Pipeline* pipeline = nullptr;
  bool dynamic = false;

  static Target of(std::string_view name, bool dynamic = false) {
    return {pipeline_named(name), dynamic};
  }
  bool is(std::string_view name) const { return pipeline->name == name; }
  int cost() const { return dynamic ? pipeline->dynamic_cost : pipeline->static_cost; }
  std::string label() const { return std::string(pipeline->name) + (dynamic ? " (dynamic)" : ""); }
  bool operator==(const Target&) const = default;
};

}  // namespace stridefuzz
