#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

constexpr Want kComplex{.complex = true};
constexpr Want kSignal{.min_rank = 1, .floating = true, .non_empty = true};
constexpr Want kSpectrum{.min_rank = 1, .non_empty = true, .complex = true};

DrawArgs along_one_axis(const Want& want) {
  return [want](Draw& d) -> Args {
    const Value x = d.tensor(want);
    return {x, Arg(), d.axis(x)};
  };
}

DrawArgs along_axes(const Want& want) {
  return [want](Draw& d) -> Args {
    const Value x = d.tensor(want);
    return {x, Arg(), d.axes(x)};
  };
}

}  // namespace

Family complex_ops() {
  Family ops{.name = "complex", .weight = 5, .traits = kNotNative};
  ops.add({"_conj", "conj_physical", "resolve_conj", "view_as_real", "real", "imag", "angle"},
          unary(kComplex));
  ops.add({"_neg_view", "resolve_neg"}, unary(kComplex));
  ops.add({"view_as_complex"}, [](Draw& d) -> Args {
    Shape shape = d.shape({.max_rank = 3});
    Arrangement layout{.order = d.permutation(std::ssize(shape))};
    layout.order.push_back(std::ssize(shape));
    shape.emplace_back(2);
    const Value pairs = d.new_input(shape, DType::float32, normalised(layout));
    return {d.flag() ? d.call("mul.Tensor", {pairs, 2}) : pairs};
  });
  ops.add({"complex", "polar"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.floating = true});
    return {x, d.broadcastable_with(x, x.dtype)};
  });
  ops.add({"fft_rfft", "fft_ihfft"}, along_one_axis(kSignal));
  ops.add({"fft_fft", "fft_ifft", "fft_irfft"}, along_one_axis(kSpectrum));
  ops.add({"fft_rfftn"}, along_axes(kSignal));
  ops.add({"fft_fftn"}, along_axes(kSpectrum));
  ops.add({"_fft_r2c"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kSignal);
    return {x, d.axes(x), 0, d.flag()};
  });
  ops.add({"_fft_c2r"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kSpectrum);
    const int64_t dim = d.between(0, x.rank() - 1);
    return {x, Ints{dim}, 0, Arg::arithmetic(Arg::arithmetic(2, "*", x.size(dim)), "-", 1)};
  });
  ops.add({"stft"}, [](Draw& d) -> Args {
    const Value x = d.new_input(d.flag() ? Shape{16} : Shape{d.extent(), 16}, DType::float32);
    return {x, 4, d.between(1, 3), Arg::keyword("return_complex", true)};
  });
  return ops;
}

}  // namespace stridefuzz
