#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

constexpr Want kMatrices{.min_rank = 2, .max_rank = 4, .floating = true, .non_empty = true};

// A new input, since a computed or expanded matrix is often singular, and its factors arbitrary.
Value matrices(Draw& d, bool square) {
  Shape shape = d.shape(kMatrices);
  if (square) shape.back() = shape[shape.size() - 2];
  Arrangement layout = d.arrangement(std::ssize(shape));
  std::ranges::replace(layout.step, 0, 1);
  return d.new_input(shape, d.chance(15) ? DType::float64 : DType::float32, normalised(layout));
}

}  // namespace

Family linalg_ops() {
  Family ops{.name = "linalg", .weight = 3, .traits = kTameOperands};
  ops.add(
      {"linalg_eig"}, [](Draw& d) -> Args { return {matrices(d, /*square=*/true)}; }, kNotNative);
  ops.add({"linalg_eigh", "linalg_inv", "linalg_det", "linalg_slogdet", "linalg_matrix_exp"},
          [](Draw& d) -> Args { return {matrices(d, /*square=*/true)}; });
  ops.add({"linalg_qr", "linalg_svdvals", "linalg_lu"},
          [](Draw& d) -> Args { return {matrices(d, /*square=*/false)}; });
  ops.add({"linalg_solve"}, [](Draw& d) -> Args {
    const Value a = matrices(d, /*square=*/true);
    return {a, d.tensor(a.shape, a.dtype)};
  });
  ops.add({"linalg_solve_triangular"}, [](Draw& d) -> Args {
    const Value a = matrices(d, /*square=*/true);
    return {a, d.tensor(a.shape, a.dtype), Arg::keyword("upper", d.flag()),
            Arg::keyword("unitriangular", true)};
  });
  ops.add({"linalg_cross"}, [](Draw& d) -> Args {
    Shape shape = d.shape({.min_rank = 1});
    shape.back() = 3;
    return {d.tensor(shape, DType::float32), d.new_input(shape, DType::float32)};
  });
  ops.add({"trace"}, unary({.min_rank = 2, .max_rank = 2}));
  return ops;
}

}  // namespace stridefuzz
