#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <iostream>

#include "fuzz/cli/options.h"
#include "fuzz/commands/commands.h"
#include "fuzz/os/build_info.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/process.h"
#include "fuzz/workers/engine_client.h"
#include "generators/op_table.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kUsage = R"(Usage: stridefuzz COMMAND [OPTIONS]

A differential fuzzer for PyTorch's tracing stack.

  run      fuzz, and write one small repro for each cause
  submit   run a campaign as a Slurm job array
  merge    join campaign folders
  report   write a campaign's report: HTML, JUnit XML and Markdown
  check    find the causes in a case file of your own
  sweep    try every operator on every class of layout
  replay   run stored programs again
  bisect   find the releases in which a finding came and went
  trace    print a program's native graph after each pass
  doctor   say what was found: PyTorch, CUDA, compiler, pipelines
  ops      list the operators that run can emit

'stridefuzz COMMAND --help' shows a command's options.
Exit codes: 0 nothing new, 1 findings, 2 bad usage or input, 3 the environment failed.
)";

template <typename Settings>
int parse_and_run(std::optional<Settings> (*parse)(const Words&), int (*command)(const Settings&),
                  const Words& words) {
  const std::optional<Settings> settings = parse(words);
  return settings ? command(*settings) : 0;
}

int run_command(const std::string& command, const Words& words) {
  if (command == "run") return parse_and_run(parse_run, run, words);
  if (command == "submit") return parse_and_run(parse_submit, submit, words);
  if (command == "merge") return parse_and_run(parse_merge, merge, words);
  if (command == "report") return parse_and_run(parse_report, report, words);
  if (command == "check") return parse_and_run(parse_check, check, words);
  if (command == "sweep") return parse_and_run(parse_sweep, sweep, words);
  if (command == "replay") return parse_and_run(parse_replay, replay, words);
  if (command == "bisect") return parse_and_run(parse_bisect, bisect, words);
  if (command == "doctor") return parse_and_run(parse_doctor, doctor, words);
  if (command == "trace") {
    if (const auto settings = parse_trace(words)) {
      const Program program = read_program(settings->file);
      std::cout << EngineClient(settings->setup).describe(program);
    }
  } else if (command == "ops") {
    if (parse_ops(words)) std::cout << fmt::format("{}\n", fmt::join(op_names(), "\n"));
  } else if (command == "--help" || command == "-h" || command == "help") {
    std::cout << kUsage;
  } else if (command == "--version") {
    std::cout << "stridefuzz " << kVersion << '\n';
  } else {
    throw UsageError(fmt::format("unknown command '{}'; see 'stridefuzz --help'", command));
  }
  return 0;
}

int fail(int exit_code, std::string_view prefix, std::string_view cause) {
  std::cerr << prefix << cause << '\n';
  return exit_code;
}

}  // namespace
}  // namespace stridefuzz

int main(int argc, char** argv) {
  using namespace stridefuzz;
  if (argc < 2) return fail(kExitBadUsage, "", kUsage);
  stop_on_signals();
  try {
    return run_command(argv[1], Words(argv + 2, argv + argc));
  } catch (const ParseError& error) {
    return fail(kExitBadUsage, "", error.what());
  } catch (const UsageError& error) {
    return fail(kExitBadUsage, "stridefuzz: ", error.what());
  } catch (const EnvironmentError& error) {
    return fail(kExitEnvironment, "stridefuzz: ", error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return fail(kExitEnvironment, "stridefuzz: ", error.what());
  } catch (const Stopped&) {
    return fail(kExitEnvironment, "stridefuzz: ", "stopped by a signal");
  } catch (const std::exception& error) {
    return fail(kExitEnvironment, "stridefuzz: internal error, please report it: ", error.what());
  }
}
