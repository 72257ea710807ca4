#pragma once

#include "generators/choices.h"
#include "generators/evaluator.h"
#include "generators/policy.h"
#include "program/program.h"

namespace stridefuzz {

// A program that validate() accepts and that ran in the evaluator under each of its bindings.
Program generate(Choices& choices, Evaluator& evaluator, const Policy& policy = {});

}  // namespace stridefuzz
