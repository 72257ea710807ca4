#pragma once

#include <span>

#include "fuzz/sources/stock.h"
#include "generators/scenarios/scenario.h"
#include "protocol/messages.h"

// A source is a named way to make programs. Each gets turns of its own, with the generator and with
// every compiler, since by novelty alone the many operators would crowd the rare constructs out.
//
// To add one, give it a row in sources.cpp, and a line in docs/generator.md.
namespace stridefuzz {

// All that an order may depend on, so that a seed gives the same programs with any number of jobs.
struct Turn {
  const Stock& stock;
  const Policy& policy;
  uint64_t seed = 0;
  uint64_t number = 0;  // Of the program, among all sources'.
  uint64_t count = 0;   // Of the source's own turns before this one.
};

// Shares of the turns, before anything is known of what the source yields.
struct Weights {
  double generated = 0;
  double traced = 0;    // In a compiler that generates no code.
  double lowered = 0;   // In one that lowers operators.
  double built = 0;     // In one that generates code, if another screens its lowerings.
  double screened = 0;  // In Inductor's graph passes alone.
};

enum class SourceTrait : uint8_t {
  exact,           // Its programs lose their point if a call is left out.
  only_eager,      // They are only for the pipeline that checks eager's own kernels.
  joins_corpus,    // One that reaches something new is kept, to be mutated.
  mutates_corpus,  // Its candidates are mutants of those.
  for_compilers,   // A cheap pipeline has little use for them.
  only_kernels,    // They are too large for any pipeline but those that generate kernels.
  fills_kernels,   // They get the options that stand for a model's sizes.
  one_call,
  symbolic,  // They compute with sizes, which only symbolic ones can get wrong.
};

struct Source {
  std::string name;
  Weights weights;
  bool (*applies)(const Stock&) = nullptr;
  Order (*order)(const Turn&) = nullptr;
  std::set<SourceTrait> traits;
  std::optional<ScenarioKind> scenarios;  // It makes those, and has no orders.

  bool is(SourceTrait trait) const { return traits.contains(trait); }
  double weight_with(const Stock& stock) const;
  double weight_in(const Target& compiler, bool is_for_kernels = false) const;
};

std::span<const Source> sources();
// Null if there is none.
const Source* source_named(std::string_view name);

// Whether it generates kernels, or may, and so gets the programs of an `only_kernels` source.
bool takes_blocks(const Target& target);

// The most candidates that one order has. Their numbers leave room for so many.
inline constexpr uint64_t kMostCandidates = 8;

// Left to chance, float32 would fill its cells long before any other dtype.
void even_out_dtypes(Policy& policy);
// How the source `numerics` changes a policy, which decides the operators that it can call.
Policy for_numerics(Policy policy);

}  // namespace stridefuzz
