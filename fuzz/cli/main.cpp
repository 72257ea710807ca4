#include <fmt/format.h>

#include <iostream>

#include "fuzz/cli/arguments.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/paths.h"

namespace stridefuzz {
namespace {

std::string usage() {
  std::string text =
      "Usage: stridefuzz COMMAND [OPTIONS]\n\nA differential fuzzer for PyTorch's tracing "
      "stack.\n\n";
  for (const Subcommand& x : subcommands()) text += fmt::format("  {:<9}{}\n", x.name, x.summary);
  return text + R"(
'stridefuzz COMMAND --help' shows a command's options.
Exit codes: 0 compared, and nothing new; 1 findings; 2 bad usage or input; 3 the environment failed;
4 inconclusive: something that was asked for was not compared.
)";
}

int run_command(const std::string& command, const Words& words) {
  const auto found = std::ranges::find(subcommands(), command, &Subcommand::name);
  if (found != subcommands().end()) {
    if (const auto arguments = Arguments::parse(words, *found)) return found->run(*arguments);
  } else if (command == "--help" || command == "-h" || command == "help") {
    std::cout << usage();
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
  if (argc < 2) return fail(kExitBadUsage, "", usage());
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
    return fail(kExitInconclusive, "stridefuzz: ", "stopped by a signal");
  } catch (const std::exception& error) {
    return fail(kExitEnvironment, "stridefuzz: internal error, please report it: ", error.what());
  }
}
