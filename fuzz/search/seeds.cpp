#include "fuzz/search/guide.h"

#include "fuzz/os/errors.h"
#include "fuzz/store/entries.h"
#include "fuzz/workers/python_runner.h"
#include "oracle/import/import.h"

namespace stridefuzz {
namespace {

std::vector<Program> programs_at(const std::filesystem::path& path, PythonRunner& runner) {
  std::vector<Program> programs;
  if (path.extension() == ".py") {
    programs = import_recordings(runner.open_case(path).recordings).programs;
    programs.resize(std::min<size_t>(programs.size(), 1));
  } else {
    for (const ReplayEntry& entry : read_entries({path})) {
      if (entry.program) programs.push_back(*entry.program);
    }
  }
  return programs;
}

}  // namespace

std::vector<CompilerPattern> usable_patterns(const RegisteredPatterns& registered) {
  std::vector<CompilerPattern> patterns;
  for (const auto& [name, recordings] : registered.recorded) {
    const std::vector<Program> programs = import_recordings(recordings).programs;
    if (!programs.empty() && !programs[0].calls.empty()) patterns.push_back({name, programs[0]});
  }
  for (const Json& written : registered.written) {
    try {
      patterns.push_back(written);
    } catch (const ParseError&) {
      continue;  // The report lists it among those that were never applied.
    }
  }
  return patterns;
}

std::vector<Program> read_seeds(const std::vector<std::filesystem::path>& paths,
                                const Setup& setup) {
  std::vector<Program> seeds;
  if (paths.empty()) return seeds;
  // A case file may change its PyTorch, so it gets a worker of its own.
  PythonRunner runner(setup);
  for (const std::filesystem::path& path : paths) {
    const size_t before = seeds.size();
    for (const Program& program : programs_at(path, runner)) {
      std::ranges::move(excerpts_of(runner, program), std::back_inserter(seeds));
    }
    if (seeds.size() == before) {
      throw UsageError(path.string() + ": it has no calls that a program can start from");
    }
  }
  return seeds;
}

}  // namespace stridefuzz
