#pragma once

#include <functional>

#include "generators/dice.h"
#include "pipelines/pipeline.h"

namespace stridefuzz {

// A program that is like a model also gets the options under which models are run.
enum class ProgramUse : uint8_t { any, model, inference };

// Options for one compile. `exists` tells whether the PyTorch under test has them.
inline CompilerOptions draw_options(const Pipeline& pipeline, Choices& choices,
                                    const std::function<bool(const CompilerOptions&)>& exists,
                                    ProgramUse use = ProgramUse::any) {
  CompilerOptions drawn;
  for (const auto& [part, percent, options, is_slow] : option_sets()) {
    if (pipeline.code.parts.contains(part) && Dice(choices).chance(percent) &&
        (!is_slow || Dice(choices).chance(20)) && exists(options))
      drawn = overridden(drawn, options);
  }
  if (use == ProgramUse::any) return drawn;
  for (const auto* sets : {&option_sets_for_models(), &option_sets_for_inference()}) {
    for (const OptionSet& set : *sets) {
      if (pipeline.code.parts.contains(set.part) && Dice(choices).chance(set.percent) &&
          exists(set.options))
        drawn = overridden(drawn, set.options);
    }
    if (use == ProgramUse::model) break;
  }
  return drawn;
}

}  // namespace stridefuzz
