#pragma once

#include <string>

// What this build has, and whether that fits the PyTorch under test.
namespace stridefuzz {

// Why the engine cannot run, and how to get it. Empty if it can.
const std::string& why_no_engine();
// Throws that as an EnvironmentError.
void require_engine();

// The generator is to use the operators of this interpreter's PyTorch. That is asked when they are
// first needed, which throws EnvironmentError if it is missing or broken. From then on, this does
// nothing.
void use_operators_of(const std::string& python);

// Whether there is an engine, and its LibTorch is the release whose operators are used.
bool generates_in_engine();

}  // namespace stridefuzz
