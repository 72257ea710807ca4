#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/program.h"

namespace stridefuzz {

// What can be seen of a pipeline's work, which decides how a mismatch is blamed.
enum class Exposure : uint8_t {
  steps,    // It swaps single steps for others, so only a step can be at fault.
  nodes,    // Every node, and every step.
  results,  // Only results.
  checks,   // Only results, and what its own checks raise.
};

// One way to run a pipeline: with static sizes, or with symbolic ones.
struct Mode {
  // Beside a pipeline with a period of 1, it gets one program in so many. 0: there is no such mode.
  int period = 0;
  // In a timed run, the most that it may take of the time that those take, in percent. What its
  // findings cost counts too.
  int share = 100;
  int batch = 1;  // The most programs in one compile.
  // Beside cheaper pipelines it waits for so many programs, since its first compile takes long.
  int delay = 0;
};

// What the oracle and the scheduler need to know of a pipeline.
struct Pipeline {
  std::string name;
  std::string subject;  // How a finding's title names it.
  std::string stage;    // What is at fault where no operator's rule is.
  Exposure exposure = Exposure::results;
  Mode static_mode;
  Mode dynamic_mode;
  // The pipelines that it is built on, earliest first. What they get wrong is not its own fault.
  std::vector<std::string_view> earlier;
  std::string backend;  // For torch.compile, if that is what runs it.
  int patience = 1;     // How many times the usual timeout it may be silent.
  // It lays out intermediates as it likes, so of a view of one only the stride order is promised.
  bool picks_layouts = false;
  // Its result is a functional program: an output does not alias an input that was written to.
  bool is_functional = false;

  // Whether what the other gets wrong shows in this one too.
  bool includes(const Pipeline& other) const {
    return this == &other || std::ranges::count(earlier, other.name) > 0;
  }
  bool is_compiler() const { return !backend.empty(); }
  bool is_dear() const { return patience > 3; }  // A check takes seconds.
  bool exposes_nodes() const { return exposure <= Exposure::nodes; }
};

// Those that --pipeline takes besides backend:NAME, earliest in the stack first.
const std::vector<Pipeline>& pipelines();
// Also knows backend:NAME, and "eager", which is blamed for its own crashes. Null if there is none.
const Pipeline* pipeline_named(std::string_view name);

// A pipeline in one of its modes.
struct Target {
  const Pipeline* pipeline = nullptr;
  bool dynamic = false;

  static Target of(std::string_view name, bool dynamic = false) {
    return {pipeline_named(name), dynamic};
  }
  bool is(std::string_view name) const { return pipeline->name == name; }
  const Mode& mode() const { return dynamic ? pipeline->dynamic_mode : pipeline->static_mode; }
  bool exists() const { return mode().period > 0; }
  std::string label() const {
    return pipeline->name + (dynamic && pipeline->static_mode.period > 0 ? " (dynamic)" : "");
  }
  // An exported program is lowered for inference.
  bool runs_backward() const { return !is("export"); }
  bool operator==(const Target&) const = default;
};

// Why the pipeline does not promise to run the program as eager does, if it does not.
std::optional<std::string> outside_promise(const Program& program, const Target& target);

}  // namespace stridefuzz
