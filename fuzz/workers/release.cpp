#include "fuzz/workers/release.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/os/paths.h"
#include "fuzz/os/process.h"
#include "generators/schemas.h"
#include "protocol/messages.h"

namespace stridefuzz {
namespace {

constexpr std::chrono::minutes kTimeToList{5};  // PyTorch on a cold network file system.

bool uses_builds_operators = true;  // It is settled before schemas() first returns.

// A build for the CPU and one for CUDA have the same interface and the same operators.
std::string release_of(std::string_view version) {
  return std::string(version.substr(0, version.find('+')));
}

std::string version_in_torch_folder() {
  const std::filesystem::path file = torch_folder() / "version.py";
  if (!std::filesystem::exists(file)) return "none";
  for (const std::string& line : read_lines(file)) {
    if (line.starts_with("__version__"))
      return boost::trim_copy_if(line.substr(line.find('=') + 1), boost::is_any_of(" '\""));
  }
  return "none";
}

std::string catalogue_of(const std::string& python) {
  const Transcript said =
      run_to_end({python, python_launcher(), "catalogue", release_of(kBuiltForTorch)}, kTimeToList);
  const auto answer = std::ranges::find(said.lines, kRecordSeparator, [](auto& x) { return x[0]; });
  if (answer == said.lines.end()) {
    throw EnvironmentError(fmt::format("{} cannot run a worker: {}", python,
                                       said.lines.empty() ? said.ending : said.lines.back()));
  }
  uses_builds_operators = answer->size() == 1;
  return uses_builds_operators ? std::string(kBuiltForCatalogue) : answer->substr(1);
}

}  // namespace

const std::string& why_no_engine() {
  static const std::string kWhy = []() -> std::string {
    if (!std::filesystem::exists(engine_binary())) {
      return "it needs the engine, which links LibTorch: run `make` in a checkout of stridefuzz, "
             "with PyTorch 2.11 or newer, and use build/stridefuzz";
    }
    // LibTorch keeps no ABI between releases, and the loader would say so badly or not at all.
    const std::string found = version_in_torch_folder();
    if (release_of(found) == release_of(kBuiltForTorch)) return "";
    return fmt::format("the engine was built for PyTorch {}, but {} holds {}: run `make` again",
                       kBuiltForTorch, torch_folder().string(), found);
  }();
  return kWhy;
}

void require_engine() {
  if (!why_no_engine().empty())
    throw EnvironmentError("the native pipeline cannot run: " + why_no_engine());
}

void use_operators_of(const std::string& python) {
  take_catalogue_from([python] { return catalogue_of(python); });
}

bool generates_in_engine() {
  schemas();
  return uses_builds_operators && why_no_engine().empty();
}

}  // namespace stridefuzz
