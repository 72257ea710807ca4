#include "eager/libtorch.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <c10/core/CPUAllocator.h>
#include <dlfcn.h>
#include <torch/headeronly/version.h>

#include "kernels/kernels.h"

namespace stridefuzz {

namespace {

// A result can be as large as the product of its operands, which shows only once it is computed.
class BoundedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    constexpr size_t kMostBytes = size_t{1} << 29;
    TORCH_CHECK(bytes <= kMostBytes, "a tensor of ", bytes, " bytes is too large for a program");
    return inner_->allocate(bytes);
  }
  c10::DeleterFnPtr raw_deleter() const override { return inner_->raw_deleter(); }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  c10::Allocator* inner_ = c10::GetDefaultCPUAllocator();
};

auto mock_counter() {
  static const auto kCounter =
      reinterpret_cast<int64_t (*)()>(dlsym(RTLD_DEFAULT, "mock_limits_met"));
  return kCounter;
}

}  // namespace

void set_up_libtorch() {
  static BoundedAllocator bounded;
  c10::SetCPUAllocator(&bounded);
  struct Quiet final : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  };
  static Quiet quiet;
  c10::WarningUtils::set_warning_handler(&quiet);
  at::set_num_threads(1);
  at::autocast::set_autocast_cache_enabled(false);  // Nothing would ever empty it.
}

bool is_on_mock() { return mock_counter() != nullptr; }

int64_t mock_limits_met() { return is_on_mock() ? mock_counter()() : 0; }

// libtorch_cuda lies beside libtorch_cpu, and registers its kernels when it is loaded.
std::string enable_cuda() {
  if (std::string why = is_on_mock() ? "" : kernels::why_no_cuda(); !why.empty()) return why;
  if (dlopen("libtorch_cuda.so", RTLD_NOW | RTLD_GLOBAL) == nullptr) return dlerror();
  if (!at::hasCUDA()) return "LibTorch sees no CUDA device";
  at::globalContext().lazyInitDevice(c10::DeviceType::CUDA);
  at::globalContext().setAllowTF32CuDNN(false);
  return "";
}

std::string libtorch_version() { return TORCH_VERSION; }

}  // namespace stridefuzz
