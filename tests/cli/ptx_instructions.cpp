// The PTX instructions that NVIDIA's libdevice is made of, so that it runs on a CPU.
// compiled_triton.py appends a function for each instruction that the library uses.
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>

namespace ptx {

using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using Wide = unsigned __int128;

struct Rounding {
  explicit Rounding(int mode) { std::fesetround(mode); }
  ~Rounding() { std::fesetround(FE_TONEAREST); }
};

// It is returned in two registers, as LLVM returns a pair of either width.
struct Pair {
  uint64_t low, high;
};

Pair halves(Wide x) { return {uint64_t(x), uint64_t(x >> 64)}; }
Wide whole(uint64_t low, uint64_t high) { return Wide(high) << 64 | low; }

template <class To, class From>
To bits(From x) {
  To y;
  std::memcpy(&y, &x, sizeof y);
  return y;
}

template <class Integer>
Integer saturated(double x) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(x)) return sizeof(Integer) == 8 ? Limits::min() : 0;
  x = std::nearbyint(x);
  return x <= Limits::min() ? Limits::min() : x >= double(Limits::max()) ? Limits::max() : x;
}

}  // namespace ptx

using namespace ptx;

extern "C" {

int __nvvm_reflect(const char*) { return 0; }
// Only __nv_half2float needs it, which Triton does not call, and not every runtime library has it.
float __gnu_h2f_ieee(uint16_t) { std::abort(); }

Pair ptx_mad_32(uint32_t a, uint32_t b, uint32_t c) {
  const uint64_t result = uint64_t(a) * b + c;
  return {uint32_t(result), result >> 32};
}
Pair ptx_mad_64(uint64_t a, uint64_t b, uint64_t c) { return halves(Wide(a) * b + c); }
Pair ptx_mul_64(uint64_t a, uint64_t b) { return halves(Wide(a) * b); }
Pair ptx_add_64(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  return halves(whole(a, b) + whole(c, d));
}
Pair ptx_sub_64(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  return halves(whole(a, b) - whole(c, d));
}
}
