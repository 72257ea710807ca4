#pragma once

#include <memory>

#include "generators/evaluator.h"

namespace stridefuzz {

// Evaluates on the CPU, in the LibTorch that this build links.
std::unique_ptr<Evaluator> make_libtorch_evaluator();

}  // namespace stridefuzz
