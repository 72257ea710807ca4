#include "fuzz/os/gpus.h"

#include <boost/algorithm/string.hpp>

#include "fuzz/os/errors.h"
#include "fuzz/os/paths.h"

namespace stridefuzz {
namespace {

// Its worker, its engine and a repro each hold a context, with kernels and cuBLAS's workspace.
constexpr uint64_t kMegabytesForJob = uint64_t{3} << 10;

struct Gpu {
  std::string index;
  std::string uuid;
  uint64_t jobs = 1;
};

std::vector<Gpu> gpus_of_driver() try {
  const Command query{"nvidia-smi", "--query-gpu=index,uuid,memory.free,compute_mode",
                      "--format=csv,noheader,nounits"};
  std::vector<Gpu> gpus;
  for (const std::string& line : run_to_end(query, std::chrono::seconds(30)).lines) {
    std::vector<std::string> fields;
    boost::split(fields, line, boost::is_any_of(", "), boost::token_compress_on);
    if (fields.size() != 4 || !fields[1].starts_with("GPU-")) continue;
    // A GPU that shares the host's memory gives no number.
    const uint64_t megabytes = std::strtoull(fields[2].c_str(), nullptr, 10);
    const uint64_t by_memory =
        std::isdigit(fields[2][0]) != 0 ? megabytes / kMegabytesForJob : UINT16_MAX;
    gpus.push_back(
        {fields[0], fields[1], fields[3] == "Default" ? std::max<uint64_t>(by_memory, 1) : 1});
  }
  return gpus;
} catch (const EnvironmentError&) {
  return {};
}

std::string in_front_of(const char* variable, const std::string& entry) {
  const std::string others = from_environment(variable, "");
  return others.empty() ? entry : entry + ":" + others;
}

}  // namespace

std::vector<std::string> visible_gpus() {
  std::vector<std::string> names;
  if (const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES")) {
    boost::split(names, std::string(chosen), boost::is_any_of(","));
    // CUDA sees only those before one that is invalid.
    const auto is_invalid = [](const std::string& name) { return name.empty() || name[0] == '-'; };
    names.erase(std::ranges::find_if(names, is_invalid), names.end());
  } else {
    // CUDA numbers them in another order than the driver, so they go by their UUIDs.
    std::ranges::transform(gpus_of_driver(), std::back_inserter(names), &Gpu::uuid);
  }
  return names;
}

std::optional<uint64_t> jobs_that_gpus_hold() {
  const std::vector<std::string> names = visible_gpus();
  std::optional<uint64_t> least;
  for (const Gpu& gpu : names.empty() ? std::vector<Gpu>() : gpus_of_driver()) {
    const auto is_it = [&](const std::string& x) {
      return x == gpu.index || gpu.uuid.starts_with(x);
    };
    // Jobs take the GPUs in turn.
    if (std::ranges::any_of(names, is_it))
      least = std::min(least.value_or(UINT64_MAX), gpu.jobs * names.size());
  }
  return least;
}

Variables variables_for_mock_gpu() {
  const std::filesystem::path folder = own_folder() / "cuda-mock";
  if (!std::filesystem::exists(folder)) {
    throw NoDevice(
        "this stridefuzz has no mock GPU: run `make` in a checkout of stridefuzz, with a PyTorch "
        "that is built for CUDA, and use build/stridefuzz");
  }
  // LD_PRELOAD cannot hold a path with a space, so the libraries go by their names.
  std::vector<std::string> libraries;
  for (const std::filesystem::path& library : std::filesystem::directory_iterator(folder))
    libraries.push_back(library.filename());
  return {{"LD_PRELOAD", in_front_of("LD_PRELOAD", boost::join(libraries, ":"))},
          {"LD_LIBRARY_PATH", in_front_of("LD_LIBRARY_PATH", folder)},
          {"TRITON_LIBCUDA_PATH", folder},
          {"CUDA_VISIBLE_DEVICES", "0"},
          // Or what the mock has compiled would be kept for a real GPU.
          {"USE_PYTORCH_KERNEL_CACHE", "0"}};
}

}  // namespace stridefuzz
