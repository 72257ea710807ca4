#pragma once

#include <cstdint>
#include <span>

#include "generators/policy.h"
#include "pipelines/pipeline.h"

// A theme is a kind of program that a plain one never is. Each gets turns of its own, with the
// generator and with a compiler, since by novelty alone the many operators would crowd it out.
namespace stridefuzz {

enum class Theme : uint8_t {
  plain,
  pattern,  // One of Inductor's, or nearly.
  kernels,  // Only for the pipelines that check eager itself.
  schemas,
  arguments,
  values,
  sizes,
  idioms,
  aliasing,
  writes,
  numbers,
  regions,
  random,
  inputs,
  rejected,
  numerics,
};

// One round of turns, without those whose programs no target takes, or that would call operators
// that the policy does not name.
std::vector<Theme> theme_turns(const std::vector<Target>& targets, const Policy& policy = {});

Policy with_theme(Theme theme, Policy policy);

// Left to chance, float32 would fill its cells long before any other dtype.
void even_out_dtypes(Policy& policy);

}  // namespace stridefuzz
