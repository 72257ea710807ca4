#include "fuzz/sources/seeds.h"
#include "fuzz/sources/custom_operators.h"
#include "program/operators.h"

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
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

// False for a case file.
bool add_functions(Seeds& seeds, const std::filesystem::path& path, PythonRunner& runner) {
  read_bytes(path);
  const Json reply =
      runner.reply_to("functions", {{"path", std::filesystem::absolute(path).string()}});
  if (reply.is_null()) return false;
  if (reply.contains("error"))
    throw UsageError(path.string() + ":" + reply.at("error").get<std::string>());
  const RegisteredPatterns functions = reply;
  const std::vector<CompilerPattern> patterns = usable_patterns(functions);
  if (patterns.empty()) {
    throw UsageError(fmt::format("{}: it has neither program() nor a function of tensors{}",
                                 path.string(),
                                 functions.left_out.empty() ? "" : "; " + functions.left_out[0]));
  }
  std::ranges::copy(patterns, std::back_inserter(seeds.patterns));
  std::ranges::copy(functions.left_out, std::back_inserter(seeds.left_out));
  return true;
}

}  // namespace

std::vector<CompilerPattern> usable_patterns(const RegisteredPatterns& registered) {
  std::vector<CompilerPattern> patterns;
  for (const auto& [name, recordings] : registered.recorded) {
    const std::vector<Program> programs = import_recordings(recordings).programs;
    if (!programs.empty() && !programs[0].calls.empty())
      patterns.push_back({name, programs[0], {}, /*is_example=*/recordings.size() == 1});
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

Seeds read_seeds(const std::vector<std::filesystem::path>& paths, const Setup& setup) {
  Seeds seeds;
  if (paths.empty()) return seeds;
  // A case file may change its PyTorch, so it gets a worker of its own.
  PythonRunner runner(setup);
  runner.environment();
  for (const std::filesystem::path& path : paths) {
    const bool is_python = path.extension() == ".py";
    if (is_python && add_functions(seeds, path, runner)) continue;
    const size_t before = seeds.parents.size() + seeds.examples.size();
    for (const Program& program : programs_at(path, runner)) {
      const std::vector<Program> excerpts = excerpts_of(runner, program);
      if (setup.has_extension() && !excerpts.empty() &&
          excerpts[0].calls.size() == program.calls.size())
        seeds.patterns.push_back({path.stem(), excerpts[0], {}, /*is_example=*/true});
      // Smaller sizes and random numbers may be more than a custom operator can bear.
      std::ranges::remove_copy_if(excerpts, std::back_inserter(seeds.parents), has_custom_call);
    }
    if (is_python && !setup.imports.empty()) {
      const Json calls =
          runner.reply_to("case_examples", {{"path", std::filesystem::absolute(path).string()}});
      std::ranges::move(examples_of(calls), std::back_inserter(seeds.examples));
    }
    if (seeds.parents.size() + seeds.examples.size() == before) {
      throw UsageError(path.string() + ": it has no calls that a program can start from");
    }
  }
  return seeds;
}

}  // namespace stridefuzz
