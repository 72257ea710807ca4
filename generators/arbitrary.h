#pragma once

#include <rapidcheck.h>

#include "generators/generate.h"

namespace stridefuzz {

// Programs for a RapidCheck property. RapidCheck supplies each choice itself, and so can shrink a
// failing program. The evaluator must outlive the generator.
inline rc::Gen<Program> arbitrary_program(Evaluator& evaluator, const Policy& policy = {}) {
  struct RapidCheckChoices final : Choices {
    int64_t below(int64_t bound) override {
      return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<int64_t>(0, bound));
    }
  };
  return rc::gen::exec([&evaluator, policy] {
    RapidCheckChoices choices;
    return generate(choices, evaluator, policy);
  });
}

}  // namespace stridefuzz
