#include "eager/libtorch.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <dlfcn.h>
#include <torch/headeronly/version.h>

#include "kernels/kernels.h"

namespace stridefuzz {

void set_up_libtorch() {
  struct Quiet final : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  };
  static Quiet quiet;
  c10::WarningUtils::set_warning_handler(&quiet);
  at::set_num_threads(1);
  at::autocast::set_autocast_cache_enabled(false);  // Nothing would ever empty it.
}

// libtorch_cuda lies beside libtorch_cpu, and registers its kernels when it is loaded.
std::string enable_cuda() {
  if (std::string why = kernels::why_no_cuda(); !why.empty()) return why;
  if (dlopen("libtorch_cuda.so", RTLD_NOW | RTLD_GLOBAL) == nullptr) return dlerror();
  if (!at::hasCUDA()) return "LibTorch sees no CUDA device";
  at::globalContext().lazyInitDevice(c10::DeviceType::CUDA);
  at::globalContext().setAllowTF32CuDNN(false);
  return "";
}

std::string libtorch_version() { return TORCH_VERSION; }

}  // namespace stridefuzz
