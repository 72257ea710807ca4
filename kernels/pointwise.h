#pragma once

#include <algorithm>
#include <stdexcept>

#include "kernels/arithmetic.h"
#include "kernels/loop.h"

// Pointwise operators, casts and copies. View 0 of a plan is the output.
namespace stridefuzz::kernels {

// A view's elements, or one number for all.
template <typename Access>
struct ElementSource {
  using Number = typename Access::Number;

  Memory memory;
  Number constant;

  explicit ElementSource(const Operand& operand)
      : memory{operand.view.data, operand.view.type},
        constant(std::is_integral_v<Number> ? static_cast<Number>(operand.integer)
                                            : convert<Number>(operand.real)) {}

  template <typename Index>
  SF_PORTABLE Number load(Index at) const {
    return memory.data != nullptr ? Access::load(memory, at) : constant;
  }
};

template <typename Access>
struct PointwiseOperands {
  using Number = typename Access::Number;

  Op op;
  Memory out;
  Memory in[kMaxOperands];
  Number constants[kMaxOperands];

  explicit PointwiseOperands(const Pointwise& call)
      : op(call.op), out{call.out.data, call.out.type} {
    for (int i = 0; i < kMaxOperands; ++i) {
      const ElementSource<Access> source(call.operands[i]);
      in[i] = source.memory;
      constants[i] = source.constant;
    }
  }

  template <typename Index>
  SF_PORTABLE Number load(int operand, Index at) const {
    return in[operand].data != nullptr ? Access::load(in[operand], at) : constants[operand];
  }
};

// Any layout and any types: a thread for each element.
template <typename Access, typename Index>
struct ElementBody {
  static constexpr int kPhases = 1;
  using Shared = NothingShared;

  PointwiseOperands<Access> operands;
  Loop<Index, kMaxViews> loop;

  SF_PORTABLE void run(int /*phase*/, Thread thread, Shared& /*shared*/) const {
    const Index number = Index(thread.block) * kBlockThreads + thread.index;
    if (number >= loop.count) return;
    const auto offsets = loop.at(number);
    typename Access::Number x[kMaxOperands][1];
    SF_UNROLL
    for (int i = 0; i < kMaxOperands; ++i) x[i][0] = operands.load(i, offsets.of[i + 1]);
    apply(operands.op, x);
    Access::store(operands.out, offsets.of[0], x[0][0]);
  }
};

// The innermost loop is dense and aligned: a thread for each 16 bytes.
template <typename Access>
struct VectorBody {
  static constexpr int kPhases = 1;
  static constexpr int kWidth = Vector<typename Access::Element>::kWidth;
  using Shared = NothingShared;
  using Element = typename Access::Element;
  using Number = typename Access::Number;

  PointwiseOperands<Access> operands;
  Loop<uint32_t, kMaxViews> loop;  // Its innermost loop counts vectors.

  SF_PORTABLE void run(int /*phase*/, Thread thread, Shared& /*shared*/) const {
    const uint32_t number = thread.block * kBlockThreads + thread.index;
    if (number >= loop.count) return;
    const auto offsets = loop.at(number);
    Number x[kMaxOperands][kWidth];
    Vector<Element> vector;
    SF_UNROLL
    for (int i = 0; i < kMaxOperands; ++i) {
      const bool varies = loop.strides[0][i + 1] != 0;
      const Number constant = varies ? 0 : operands.load(i, offsets.of[i + 1]);
      if (varies) vector = Vector<Element>::at(operands.in[i], offsets.of[i + 1]);
      SF_UNROLL
      for (int k = 0; k < kWidth; ++k) {
        x[i][k] = varies ? convert<Number>(vector.elements[k]) : constant;
      }
    }
    apply(operands.op, x);
    SF_UNROLL
    for (int k = 0; k < kWidth; ++k) vector.elements[k] = convert<Element>(x[0][k]);
    Vector<Element>::at(operands.out, offsets.of[0]) = vector;
  }
};

// Some operands run across the output. They are read along their own grain into a shared tile, so
// that neighbouring threads touch neighbouring memory on both sides.
template <typename Access>
struct TileBody {
  static constexpr int kPhases = 2;
  static constexpr uint32_t kSide = 32;
  static constexpr uint32_t kRowsAtOnce = kBlockThreads / kSide;
  static constexpr int kRounds = kSide / kRowsAtOnce;
  using Number = typename Access::Number;

  struct Shared {
    Number tile[kMaxOperands][kSide][kSide + 1];  // The spare column avoids bank conflicts.
  };
  struct Axis {
    uint32_t size;
    uint32_t strides[kMaxViews];
    Divisor<uint32_t> tiles;

    explicit Axis(const Dim& dim) : size(dim.size), tiles(ceil_div(dim.size, kSide)) {
      std::ranges::copy(dim.strides, strides);
    }
  };

  PointwiseOperands<Access> operands;
  Axis along;   // The output's innermost dimension.
  Axis across;  // The staged operands'.
  Loop<uint32_t, kMaxViews> rest;

  SF_PORTABLE bool is_staged(int operand) const { return across.strides[operand + 1] == 1; }

  SF_PORTABLE void run(int phase, Thread thread, Shared& shared) const {
    const uint32_t tile_row = along.tiles.divide(thread.block);
    const uint32_t batch = across.tiles.divide(tile_row);
    const uint32_t first_a = (thread.block - tile_row * along.tiles.value) * kSide;
    const uint32_t first_b = (tile_row - batch * across.tiles.value) * kSide;
    const auto base = rest.at(batch);
    const auto inside = [&](uint32_t a, uint32_t b) {
      return first_a + a < along.size && first_b + b < across.size;
    };
    const auto offset = [&](int view, uint32_t a, uint32_t b) {
      return base.of[view] + (first_a + a) * along.strides[view] +
             (first_b + b) * across.strides[view];
    };
    const uint32_t lane = thread.index % kSide;
    const auto row = [&](int round) { return thread.index / kSide + round * kRowsAtOnce; };

    // Beyond the edge, a thread reads the tile's first element. With no branch between them, an
    // operand's loads are all in flight at once.
    const auto load_rows = [&](int i, bool along_grain, Number(&rows)[kRounds]) {
      SF_UNROLL
      for (int r = 0; r < kRounds; ++r) {
        const uint32_t a = along_grain ? row(r) : lane;
        const uint32_t b = along_grain ? lane : row(r);
        rows[r] =
            Access::load(operands.in[i], inside(a, b) ? offset(i + 1, a, b) : offset(i + 1, 0, 0));
      }
    };

    Number x[kMaxOperands][kRounds];
    SF_UNROLL
    for (int i = 0; i < kMaxOperands; ++i) {
      if (phase == 0 && is_staged(i)) {
        load_rows(i, true, x[i]);
        SF_UNROLL
        for (int r = 0; r < kRounds; ++r) shared.tile[i][row(r)][lane] = x[i][r];
      } else if (phase == 1 && !is_staged(i) && operands.in[i].data != nullptr) {
        load_rows(i, false, x[i]);
      } else if (phase == 1) {
        SF_UNROLL
        for (int r = 0; r < kRounds; ++r)
          x[i][r] = is_staged(i) ? shared.tile[i][lane][row(r)] : operands.constants[i];
      }
    }
    if (phase == 0) return;
    apply(operands.op, x);
    SF_UNROLL
    for (int r = 0; r < kRounds; ++r) {
      if (inside(lane, row(r))) Access::store(operands.out, offset(0, lane, row(r)), x[0][r]);
    }
  }
};

template <typename Backend, typename Body>
void launch_for_each(const Body& body, int64_t count) {
  Backend::launch(body, ceil_div(count, kBlockThreads), std::min<int64_t>(count, kBlockThreads));
}

inline std::array<const View*, kMaxViews> views_of(const Pointwise& call) {
  return {&call.out, &call.operands[0].view, &call.operands[1].view, &call.operands[2].view};
}

template <typename Backend>
void run_elements(const Pointwise& call, const Plan& plan) {
  with_any_type(call.precision, [&]<typename Access>(Access) {
    with_index_type(plan.fits_32_bits(), [&]<typename Index>(Index) {
      const ElementBody<Access, Index> body{PointwiseOperands<Access>(call),
                                            Loop<Index, kMaxViews>(plan)};
      launch_for_each<Backend>(body, plan.count());
    });
  });
}

template <typename Backend, typename Access>
bool try_vectors(const Pointwise& call, Plan plan) {
  constexpr int kWidth = VectorBody<Access>::kWidth;
  Dim& inner = plan.dims[0];
  const int64_t tail = inner.size % kWidth;
  if (inner.size < kWidth || inner.strides[0] != 1 || (tail != 0 && plan.rank > 1)) return false;
  for (int view = 0; view < kMaxViews; ++view) {
    if (inner.strides[view] == 0) continue;
    const auto misaligned = [&](const Dim& dim) { return dim.strides[view] % kWidth != 0; };
    if (inner.strides[view] != 1 ||
        reinterpret_cast<uintptr_t>(views_of(call)[view]->data) % 16 != 0 ||
        std::any_of(plan.dims.begin() + 1, plan.dims.begin() + plan.rank, misaligned)) {
      return false;
    }
  }
  if (tail != 0) {
    Pointwise end = call;
    const auto skip = [&](View& view, int64_t stride) {
      view.data = static_cast<typename Access::Element*>(view.data) + (inner.size - tail) * stride;
    };
    skip(end.out, 1);
    for (int i = 0; i < kMaxOperands; ++i) skip(end.operands[i].view, inner.strides[i + 1]);
    run_elements<Backend>(end, {1, {Dim{tail, inner.strides}}});
  }
  inner.size /= kWidth;
  for (int64_t& stride : inner.strides) stride *= kWidth;
  const VectorBody<Access> body{PointwiseOperands<Access>(call), Loop<uint32_t, kMaxViews>(plan)};
  launch_for_each<Backend>(body, plan.count());
  return true;
}

template <typename Backend, typename Access>
bool try_tiles(const Pointwise& call, const Plan& plan) {
  using Body = TileBody<Access>;
  constexpr int64_t kLeastSide = Body::kSide / 2;  // Below it, most of a tile would be empty.
  for (int dim = 1; dim < plan.rank && plan.dims[0].size >= kLeastSide; ++dim) {
    const Dim& across = plan.dims[dim];
    if (across.size < kLeastSide || std::ranges::count(across.strides, 1) == 0) continue;
    const Body body{PointwiseOperands<Access>(call), typename Body::Axis(plan.dims[0]),
                    typename Body::Axis(across),
                    Loop<uint32_t, kMaxViews>(plan.without(dim).without(0))};
    Backend::launch(body,
                    int64_t{body.rest.count} * body.along.tiles.value * body.across.tiles.value,
                    kBlockThreads);
    return true;
  }
  return false;
}

template <typename Backend>
void run_pointwise(const Pointwise& call) {
  if (call.op >= Op::div && call.precision == Precision::int64) {
    throw std::runtime_error("this operator needs a floating precision");
  }
  const auto views = views_of(call);
  const Plan plan = make_plan(call.shape, {views[0], views[1], views[2], views[3]});
  if (plan.count() == 0) return;
  const bool is_uniform = std::ranges::all_of(views, [&](const View* view) {
    return view->data == nullptr || view->type == call.out.type;
  });
  const bool done =
      is_uniform && plan.fits_32_bits() &&
      with_one_type(call.out.type, call.precision, [&]<typename Access>(Access) {
        return try_vectors<Backend, Access>(call, plan) || try_tiles<Backend, Access>(call, plan);
      });
  if (!done) run_elements<Backend>(call, plan);
}

}  // namespace stridefuzz::kernels
