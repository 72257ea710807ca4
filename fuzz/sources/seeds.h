#pragma once

#include "fuzz/workers/python_runner.h"
#include "generators/patterns.h"

namespace stridefuzz {

// What --corpus gives a campaign to start from.
struct Seeds {
  std::vector<Program> parents;           // Excerpts of programs and of case files.
  std::vector<CompilerPattern> patterns;  // Small functions, and those programs that are as small.
  std::vector<CompilerPattern> examples;  // The custom calls of case files, by operator.
  std::vector<std::string> left_out;      // Functions that take no tensors, each with its error.
};

// From the files at the paths, and in the folders among them. Throws UsageError for one that gives
// nothing.
Seeds read_seeds(const std::vector<std::filesystem::path>& paths, const Setup& setup);

// Those that a program can spell.
std::vector<CompilerPattern> usable_patterns(const RegisteredPatterns& registered);

// What most backends fuse, for one that does not say: a product, a convolution or a norm with an
// activation after it, gates, and chains of arithmetic.
std::vector<CompilerPattern> usual_fusions();

}  // namespace stridefuzz
