#pragma once

#include "oracle/compare/exemptions.h"

// Judges each step of a compiled call on its own inputs, so that rounding does not pile up.
// python/stridefuzz/_local measures, and docs/watch.md gives the rules.
namespace stridefuzz {

// What is compared, the narrowest first.
enum class Level : uint8_t {
  kernel,  // One of Inductor's kernels, and its part of the graph in float64.
  graph,   // The graph after all passes, and Dynamo's graph, both in float64.
  ends,    // What the compiled code gives, and Dynamo's graph in eager.
  python,  // The function with Dynamo's graphs run in eager, and the function itself.
};
STRIDEFUZZ_ENUM(Level, kernel, graph, ends, python)

// Of one tensor. Errors are lengths, as parts of the tensor's own.
struct Measure {
  Level level = Level::ends;
  std::string name;  // Of the kernel or the result. Empty if the whole level has failed.
  std::string dtype;
  int64_t elements = 0;
  double error = 0;  // A kernel's is without its last rounding.
  double noise = 0;  // The error that runs with other rounding have.
  double bias = 0;   // The part of a kernel's error that scales all elements alike.
  double bias_noise = 0;
  double eager_error = 0;  // At the ends: how far each side is from float64.
  double compiled_error = 0;
  bool is_zero = false;                 // On both sides.
  bool is_eagers_call = false;          // The kernel is eager's own, and has given the very same.
  std::vector<std::string> structures;  // Eager's and the other's, if they differ beyond values.
  std::optional<Exemption> exemption;
  std::string why_not;
  std::vector<size_t> kernels;  // The one that wrote it, and then those that only it can judge.
  std::vector<Origin> origins;  // The likeliest first. One with no file lies in PyTorch's modules.
  std::vector<std::string> ops;
};
STRIDEFUZZ_JSON(Measure, level, name, dtype, elements, error, noise, bias, bias_noise, eager_error,
                compiled_error, is_zero, is_eagers_call, structures, exemption, why_not, kernels,
                origins, ops)

// One look at a graph's forward or backward, or at the Python around the graphs.
struct GraphCheck {
  std::string graph;  // Its own among the function's. Empty for the Python.
  Phase phase = Phase::forward;
  uint64_t step = 1;  // The number of the function's call.
  std::vector<Measure> measures;
  std::vector<std::string> kernels;
  uint64_t nodes = 0;  // The calls in Dynamo's graph.
  std::string caller;  // Each process, and each block that is compiled alone, counts its own steps.
};
STRIDEFUZZ_JSON(GraphCheck, graph, phase, step, measures, kernels, nodes, caller)

// Nothing within this is wrong, so only the rest needs a good measure of its noise.
struct LocalScreen {
  // PyTorch's accuracy checker draws its line here too.
  double negligible = 1e-4;
  double negligible_in_float64 = 1e-9;
  double of_noise = 4;
};
STRIDEFUZZ_JSON(LocalScreen, negligible, negligible_in_float64, of_noise)

struct LocalVerdict {
  enum class Is : uint8_t { not_compared, rounding, wrong };

  Is is = Is::rounding;
  Exemption why_not = Exemption::unchecked;
  bool is_by_bias = false;
  double tolerance = 0;  // For the error, or for the bias if that has decided.
  double smallest = 0;   // A result that is scaled by one plus this would be wrong.
};
STRIDEFUZZ_ENUM(LocalVerdict::Is, not_compared, rounding, wrong)

LocalVerdict judge_measure(const Measure& measure, Phase phase);

// The first measure that was wrong in its place.
struct LocalMismatch {
  Measure measure;
  LocalVerdict verdict;
  Phase phase = Phase::forward;
  uint64_t step = 1;

  std::optional<std::string> kernel() const {
    return measure.level == Level::kernel ? std::optional(measure.name) : std::nullopt;
  }
  // "the kernel cpp_fused_gelu_3 is off by 0.5%, where rounding explains 0.01%"
  std::string words() const;
  // A place in one of PyTorch's modules is named by the line that makes the call.
  std::optional<Origin> origin(const std::optional<Origin>& call_site) const;
};

// "0.50%"
std::string as_percent(double share);

}  // namespace stridefuzz
