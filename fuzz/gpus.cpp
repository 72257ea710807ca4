#include "fuzz/gpus.h"

#include <boost/algorithm/string.hpp>

#include "fuzz/errors.h"
#include "fuzz/process.h"

namespace stridefuzz {

std::vector<std::string> visible_gpus() {
  std::vector<std::string> gpus;
  if (const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES")) {
    boost::split(gpus, std::string(chosen), boost::is_any_of(","));
    // CUDA sees only those before one that is invalid.
    const auto is_invalid = [](const std::string& gpu) { return gpu.empty() || gpu[0] == '-'; };
    gpus.erase(std::ranges::find_if(gpus, is_invalid), gpus.end());
    return gpus;
  }
  try {
    // CUDA numbers them in another order than the driver, so they go by their UUIDs.
    gpus = run_to_end({"nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"},
                      std::chrono::seconds(30))
               .lines;
  } catch (const EnvironmentError&) {
    return {};
  }
  std::erase_if(gpus, [](const std::string& line) { return !line.starts_with("GPU-"); });
  return gpus;
}

}  // namespace stridefuzz
