#pragma once

#include <filesystem>
#include <vector>

#include "fuzz/workers/setup.h"

namespace stridefuzz {

// Excerpts of the programs and case files at the paths, and in the folders among them. Throws
// UsageError for one that gives none.
std::vector<Program> read_seeds(const std::vector<std::filesystem::path>& paths,
                                const Setup& setup);

}  // namespace stridefuzz
