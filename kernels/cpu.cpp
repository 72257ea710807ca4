// The CPU twins: each body runs block by block, phase by phase, thread by thread.

#include <memory>

#include "kernels/backend.h"
#include "kernels/compare.h"
#include "kernels/fill.h"
#include "kernels/indexed.h"
#include "kernels/reduce.h"
#include "kernels/scan.h"

namespace stridefuzz::kernels {
namespace {

struct Cpu {
  class Buffer {
   public:
    explicit Buffer(size_t bytes) : bytes_(bytes), data_(new char[bytes]) {}
    void* data() const { return data_.get(); }
    void upload(const void* source) const { memcpy(data(), source, bytes_); }
    void clear() const { memset(data(), 0, bytes_); }
    void download(void* target) const { memcpy(target, data(), bytes_); }

   private:
    size_t bytes_;
    std::unique_ptr<char[]> data_;
  };

  template <typename Body>
  static void launch(const Body& body, int64_t blocks, int64_t threads) {
    // Static, so that it is initialised only once.
    static thread_local typename Body::Shared shared{};
    for (uint32_t block = 0; block < blocks; ++block) {
      for (int phase = 0; phase < Body::kPhases; ++phase) {
        for (uint32_t index = 0; index < threads; ++index) body.run(phase, {block, index}, shared);
      }
    }
  }
};

}  // namespace

const KernelSet& cpu_kernels() {
  static constexpr KernelSet kSet{run_pointwise<Cpu>, run_reduce<Cpu>,  run_scan<Cpu>,
                                  run_gather<Cpu>,    run_scatter<Cpu>, run_fill<Cpu>,
                                  run_compare<Cpu>};
  return kSet;
}

}  // namespace stridefuzz::kernels
