#pragma once

#include <chrono>
#include <map>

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
  std::string device = "auto";  // "auto", or one of program/device.h.
  Limits limits;
  std::vector<std::string> imports;  // Modules, files and libraries for the worker to load.
  std::string patch;                 // One more of those, which the base does not load.
  std::optional<std::string> base;   // The interpreter of the side to compare with.
  std::vector<std::string> faults;   // To switch on in the native pipeline.
  std::map<std::string, std::string> variables;  // For the workers' environment.
  CompilerOptions options;                       // Those of --option.
  bool names_pipelines = false;  // They were asked for by name, so each has to compare something.
  std::set<const Pipeline*> unasked;  // But for these, which come with custom operators.
  bool trusts_merged = false;         // A folder's Python may be run, whoever wrote it.

  bool may_use_gpu() const { return device == "auto" || device == "cuda"; }
  bool has_extension() const {
    return std::ranges::any_of(targets, [](const Target& x) { return x.pipeline->is_extension(); });
  }
  bool has_native() const { return std::ranges::count(targets, Target::in_engine()) > 0; }
  bool has_only_native() const { return targets == std::vector{Target::in_engine()}; }
};

}  // namespace stridefuzz
