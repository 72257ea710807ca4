#pragma once

#include <functional>

#include "generators/dice.h"
#include "pipelines/pipeline.h"

namespace stridefuzz {

// Options for one compile. `exists` tells whether the PyTorch under test has them.
inline CompilerOptions draw_options(const Pipeline& pipeline, Choices& choices,
                                    const std::function<bool(const CompilerOptions&)>& exists) {
  CompilerOptions drawn;
  for (const auto& [part, percent, options, is_slow] : option_sets()) {
    if (pipeline.code.parts.contains(part) && Dice(choices).chance(percent) &&
        (!is_slow || Dice(choices).chance(20)) && exists(options))
      drawn = overridden(drawn, options);
  }
  return drawn;
}

}  // namespace stridefuzz
