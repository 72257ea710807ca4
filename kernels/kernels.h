#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Strided kernels. Each has one body, which a GPU runs in parallel and the CPU thread by thread.
// CUDA kernels go to the default stream, which is PyTorch's too. Bugs throw std::runtime_error.
namespace stridefuzz::kernels {

inline constexpr int kMaxRank = 16;
inline constexpr int kMaxOperands = 3;

// On the mock GPU kernels do nothing, and find no differences.
enum class Device : uint8_t { cpu, cuda, mock };

enum class Type : uint8_t {
  float32,
  float64,
  float16,
  bfloat16,
  int64,
  int32,
  int16,
  int8,
  uint8,
  boolean,
};

// What arithmetic is done in. Operands are converted to it, and results from it.
enum class Precision : uint8_t { int64, float32, float64 };

// Those from `div` on need a floating precision.
enum class Op : uint8_t {
  copy,
  neg,
  abs,
  add,
  sub,
  mul,
  maximum,
  minimum,
  less,
  less_equal,
  equal,
  where,
  quotient,  // Rounded towards zero.
  fmod,
  div,
  pow,
  floor,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tanh,
  erf,
  atan2,
};

enum class Reduction : uint8_t { sum, product, maximum, minimum };

using Extents = std::array<int64_t, kMaxRank>;

struct Shape {
  int rank = 0;
  Extents sizes{};
};

// Elements in a shape that is given beside it. Strides count elements, and are 0 to broadcast.
struct View {
  void* data = nullptr;
  Type type = Type::float32;
  Extents strides{};
};

// A view or, where that has no data, a number.
struct Operand {
  View view;
  double real = 0;
  int64_t integer = 0;
};

struct Pointwise {
  Op op = Op::copy;
  Precision precision = Precision::float32;
  Shape shape;
  View out;
  std::array<Operand, kMaxOperands> operands{};
};

struct Reduce {
  Reduction reduction = Reduction::sum;
  Precision precision = Precision::float32;
  Shape shape;           // Of the input.
  uint32_t reduced = 0;  // A bit for each dimension. The output's strides along those are ignored.
  View out;
  View in;
};

// Each element is the reduction of those up to it along `dim`.
struct Scan {
  Reduction reduction = Reduction::sum;
  Precision precision = Precision::float32;
  Shape shape;
  int dim = 0;
  View out;
  Operand in;
};

// Each element comes from `index * step` elements past its own place in the source. An index that
// is not in [0, bound) gives 0.
struct Gather {
  Precision precision = Precision::float32;
  Shape shape;
  View out;
  View source;
  View index;
  int64_t step = 1;
  int64_t bound = 0;
};

// Each element of the source goes to the place along `dim` that its index says, in order. An index
// that is not in [0, bound) is passed over.
struct Scatter {
  std::optional<Reduction> reduction;  // With what is there. Without one it replaces that.
  Precision precision = Precision::float32;
  Shape shape;  // Of the index and the source.
  int dim = 0;
  View out;
  View index;
  Operand source;
  int64_t bound = 0;
};

struct Fill {
  enum class Distribution : uint8_t { bell, uniform };  // The bell is close to a standard normal.

  void* buffer = nullptr;
  int64_t buffer_size = 0;  // In elements, guard bands included.
  Shape shape;
  View view;  // Lies within the buffer.
  Distribution distribution = Distribution::bell;
  double low = 0;  // Uniform numbers lie in [low, high), and are rounded down for integer types.
  double high = 1;
  uint64_t seed = 0;
};

struct Pair {
  Shape shape;
  View expected;
  View actual;
  double rtol = 0;
  double atol = 0;
};

void run(Device device, const Pointwise& call);
void run(Device device, const Reduce& call);
void run(Device device, const Scan& call);
void run(Device device, const Gather& call);
void run(Device device, const Scatter& call);
// Gives the view random elements, and all else in the buffer poison: NaN, or 85 for integers. A
// stray read then spoils a result, and a stray write is seen by comparing whole buffers.
void run(Device device, const Fill& call);
// For each pair, the number of elements that are not close, where NaN equals NaN. One launch.
std::vector<uint64_t> count_differences(Device device, std::span<const Pair> pairs);

// Why Device::cuda cannot be used, or "" if it can.
std::string why_no_cuda();
// Waits for the GPU. False after a kernel's fault, when every later call would fail too.
bool is_cuda_alive();

int size_of(Type type);

}  // namespace stridefuzz::kernels
