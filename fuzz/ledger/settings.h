#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/store/known.h"
#include "fuzz/workers/setup.h"
#include "generators/policy.h"
#include "oracle/blame/cause.h"

namespace stridefuzz {

struct RunSettings {
  std::string command = "run";
  // It takes up what earlier runs left in the folder. The other commands answer one question each.
  bool continues = true;
  bool writes_reports = true;
  // Each is on a device of its own, and none of its hits is taken for a known bug on a guess.
  bool has_cases = false;
  Setup setup;
  std::optional<std::chrono::milliseconds> time;
  std::optional<uint64_t> programs;
  uint64_t seed = 0;
  int jobs = 1;
  Policy policy;
  std::vector<std::string> named_ops;  // As --ops has them. Each has to be compared.
  bool keeps_to_named_ops = false;     // A cause in what only their backward calls is left out.
  bool guided = true;
  std::vector<std::string> sources;  // Those of --source.
  std::optional<uint64_t> max_findings;
  std::filesystem::path out;
  KnownFindings known;
  std::vector<std::filesystem::path> corpus;  // Case files and programs to mutate.
  std::filesystem::path changed;              // A diff of PyTorch, to aim at.
  // For `verify`: a program to check first and to mutate, and its cause, which counts also where
  // the base shows it.
  std::optional<Program> first_program;
  std::optional<Cause> verified;
  bool reports_coverage = false;
  bool keep_programs = false;
  std::vector<std::vector<uint8_t>> byte_files;  // libFuzzer's inputs, in place of the seed.
};

}  // namespace stridefuzz
