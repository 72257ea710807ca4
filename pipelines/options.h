#pragma once

#include <string>
#include <vector>

#include "program/program.h"

// The options of Inductor and of AOT Autograd. docs/inductor.md describes their names.
namespace stridefuzz {

enum class OptionOwner : uint8_t {
  inductor,
  aot,        // aot.NAME
  simulator,  // simulator.NAME
  worker,     // worker.NAME
};

OptionOwner owner_of(const std::string& option);
CompilerOptions owned_by(std::initializer_list<OptionOwner> owners, CompilerOptions options);
// Those that a user of PyTorch could set.
CompilerOptions of_pytorch(const CompilerOptions& options);

inline CompilerOptions overridden(const CompilerOptions& options, CompilerOptions fixed) {
  fixed.insert(options.begin(), options.end());
  return fixed;
}

// Empty unless it is an option of ours, for the simulator or the worker, and is of no use here.
std::string why_not_own_option(const CompilerOptions::value_type& option, std::string_view device);

// Inductor builds each C++ kernel itself, with its own optimisation level.
inline const std::string kOptimisesKernels = "worker.optimise";
// See guards.py.
inline const std::string kGuardsBuffers = "worker.guards";
// Only the sizes that change between bindings are symbolic, which compiles far sooner.
inline const std::string kMarksSizes = "worker.marks";
// It asks for what a real GPU does anyway.
inline constexpr const char* kSimulatesEarly = "simulator.early";

// What a program gets in a pack, besides its own options and optimised kernels.
inline CompilerOptions options_of_pack() { return {{kGuardsBuffers, true}, {kMarksSizes, true}}; }

inline bool is_on(const CompilerOptions& options, const std::string& name) {
  const auto option = options.find(name);
  return option != options.end() && option->second.integer != 0;
}

// Whether Inductor is to take weights for constants. It does so only where no gradient is wanted.
inline bool freezes(const CompilerOptions& options) { return is_on(options, "freezing"); }

// Whether each is one that people turn on for their models.
bool are_deployed(const CompilerOptions& options);

// What an option acts on.
enum class CompilerPart : uint8_t { graph_passes, lowering, cpp, triton, simulator };

// Options that a campaign sets together.
struct OptionSet {
  CompilerPart part;
  int percent;  // How often. Each is drawn on its own.
  CompilerOptions options;
  bool is_slow =
      false;  // A compile takes as long as a whole pack, so it is drawn a fifth as often.
};

const std::vector<OptionSet>& option_sets();
// Further ones for parts of models: they lower a threshold, or are a mode that people deploy.
const std::vector<OptionSet>& option_sets_for_models();
const std::vector<OptionSet>& option_sets_for_inference();

// Each switches off a part of Inductor, and so may avoid a bug in it.
std::vector<CompilerOptions> options_without_a_pass();
std::vector<CompilerOptions> options_for_plainer_kernels();

// As torch.compile takes them in `options=`, or as `torch._functorch.config.patch` does.
std::string python_dict(const CompilerOptions& options);

}  // namespace stridefuzz
