#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/store/known.h"
#include "generators/policy.h"
#include "pipelines/pipeline.h"

namespace stridefuzz {

struct Limits {
  std::chrono::milliseconds timeout{20'000};  // Of silence, while a request is open.
  int64_t memory_mb = 8192;
};

// Which PyTorch to check, and how.
struct Setup {
  std::vector<Target> targets;
  std::string python;
  std::string device = "auto";  // Or "cpu", or "cuda".
  Limits limits;
  std::vector<std::string> imports;  // Modules, files and libraries for the worker to load.
  std::vector<std::string> faults;   // To switch on in the native pipeline.
  std::map<std::string, std::string> variables;  // For the workers' environment.

  bool has_native() const { return std::ranges::count(targets, Target::in_engine()) > 0; }
};

struct RunSettings {
  std::string command = "run";
  Setup setup;
  std::optional<std::chrono::milliseconds> time;
  std::optional<uint64_t> programs;
  uint64_t seed = 0;
  int jobs = 1;
  Policy policy;
  bool guided = true;
  // A hit with no operator to blame may be taken for a known finding without being minimised.
  bool guesses_causes = true;
  std::optional<uint64_t> max_findings;
  std::filesystem::path out;
  KnownFindings known;
  std::vector<std::filesystem::path> corpus;  // Case files and programs to mutate.
  bool keep_programs = false;
  std::vector<std::vector<uint8_t>> byte_files;  // libFuzzer's inputs, in place of the seed.

  // It takes up what earlier runs left in the folder. The other commands answer one question each.
  bool continues() const { return command == "run"; }
};

struct SubmitSettings {
  RunSettings run;
  std::vector<std::string> words;  // The command line, for each shard to read again.
  uint64_t shards = 0;
  std::optional<uint64_t> shard;  // Set in a shard.
  std::vector<std::string> sbatch_options;
  std::string known_path;
};

struct MergeSettings {
  std::vector<std::filesystem::path> folders;
  std::filesystem::path out;
  KnownFindings known;
};

struct ReportSettings {
  std::filesystem::path folder;
  // Each goes into the folder, unless it is given.
  std::filesystem::path html;
  std::filesystem::path junit;
  std::filesystem::path markdown;
};

struct SweepSettings {
  RunSettings run;
  std::vector<std::string> ops;  // Schema names; none means all.
  uint64_t samples = 0;          // Calls for each operator and layout class.
};

struct CheckSettings {
  RunSettings run;
  std::vector<std::filesystem::path> files;
  std::optional<bool> varies;      // If not given: for models and custom operators.
  bool insists_on_shapes = false;  // --shapes was given.
};

struct TraceSettings {
  Setup setup;
  std::filesystem::path file;
};

struct ReplaySettings {
  Setup setup;
  std::vector<std::filesystem::path> paths;
  KnownFindings known;
  bool has_chosen_pipelines = false;  // If not, a program that names its pipelines runs in those.
  std::filesystem::path junit;
};

struct BisectSettings {
  ReplaySettings replay;  // With one path. The interpreter is each of these in turn:
  std::vector<std::string> pythons;
};

}  // namespace stridefuzz
