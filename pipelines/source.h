#pragma once

#include "pipelines/pipeline.h"
#include "program/python_template.h"

namespace stridefuzz {

// holes.pyi describes these.
struct SourceOptions {
  bool one_binding = false;
  bool is_case_file = false;
  bool inquiry = false;
  bool is_short = false;
  bool backward = false;
  bool one_output = false;
  std::string op;  // Makes `one_operator` hold.
  std::string inputs = "inputs";
  std::string device = "cpu";
  CompilerOptions compiler;
  bool captures = false;
  bool is_seeded = false;
  bool freezes = false;
  std::vector<size_t> weights;  // The inputs to freeze.
  std::string varying_sizes;    // As holes.pyi has them.
  bool keeps_state = false;
  bool trusts_strings = false;
  std::vector<std::string> keywords;  // Further ones for torch.compile.
};

// Those that follow from the program alone.
SourceOptions source_options_for(const Program& program);

// The pipeline's Python as a module for each of its sources, to be run in one namespace.
std::vector<std::string> source_for_worker(const Target& target, const SourceOptions& options);

struct ReproSource {
  PythonSource definitions;
  std::string run;  // The body of run(), as statements that set `actual`.
};

ReproSource source_for_repro(const Target& target, const SourceOptions& options);

}  // namespace stridefuzz
