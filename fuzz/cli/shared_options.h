#pragma once

#include "fuzz/cli/arguments.h"
#include "fuzz/commands/commands.h"

namespace stridefuzz {

// The options that several commands take. The readers throw UsageError.

inline auto* text(const char* name) {
  return boost::program_options::value<std::string>()->value_name(name);
}

boost::program_options::options_description setup_options(
    const std::string& usual_pipelines = "all", const std::string& usual_shapes = "both");
Setup read_setup(const Arguments& given, const Words& usual_pipelines = {},
                 std::string_view usual_shapes = "both", bool takes_several_pythons = false);

void add_jobs(boost::program_options::options_description& options);
int read_jobs(const Arguments& given);

void add_known(boost::program_options::options_description& options);
KnownFindings read_known(const Arguments& given);

// Schema names.
Words read_ops(const Arguments& given);

}  // namespace stridefuzz
