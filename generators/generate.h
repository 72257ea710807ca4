#pragma once

#include "generators/choices.h"
#include "generators/evaluator.h"
#include "generators/features.h"
#include "generators/policy.h"
#include "program/program.h"

namespace stridefuzz {

// A program that validate() accepts and that ran in the evaluator under each of its bindings.
// `reached`, if given, gets its features.
Program generate(Choices& choices, Evaluator& evaluator, const Policy& policy = {},
                 Features* reached = nullptr);

// One call of the operator, under one binding, if eager takes any of a few that are drawn.
std::optional<Program> lone_call(const std::string& op, Choices& choices, Evaluator& evaluator,
                                 const Policy& policy);

// The same as generate(), made from a generated program: with other layouts, without its last
// calls, and with new ones in its middle and at its end.
Program mutate(const Program& parent, Choices& choices, Evaluator& evaluator,
               const Policy& policy = {}, Features* reached = nullptr);

}  // namespace stridefuzz
