#include "generators/ops/images.h"

namespace stridefuzz {
namespace {

DrawArgs convolution(int64_t dims, bool transposed) {
  return [=](Draw& d) -> Args {
    const Value x = image(d, dims);
    const Extent in = x.extent(-dims - 1);
    const int64_t groups = in.is_multiple_of(2) && d.chance(30) ? 2 : 1;
    const int64_t out = groups * d.between(1, 3);
    Shape weight = transposed ? Shape{in, out / groups} : Shape{out, in / groups};
    for (const int64_t size : within_image(d, x, dims, 1)) weight.emplace_back(size);
    Args args{x, d.new_input(weight, x.dtype), d.flag() ? d.tensor({out}, x.dtype) : Arg(),
              d.several(dims, 1, 2), d.several(dims, 0, 1)};
    if (d.chance(15)) args.push_back(Arg::keyword("dilation", d.several(dims, 1, 2)));
    if (groups > 1) args.push_back(Arg::keyword("groups", groups));
    return args;
  };
}

DrawArgs pool(int64_t dims) {
  return [=](Draw& d) -> Args {
    const Value x = image(d, dims);
    const Ints kernel = within_image(d, x, dims, 1);
    Ints padding;
    for (const int64_t size : kernel) padding.push_back(d.between(0, size / 2));
    return {x, kernel, d.several(dims, 1, 2), padding, Arg::keyword("ceil_mode", d.chance(40))};
  };
}

DrawArgs adaptive_pool(int64_t dims) {
  return [=](Draw& d) -> Args { return {image(d, dims), d.several(dims, 1, 4)}; };
}

DrawArgs pad_from_inside(int64_t dims, int64_t slack) {
  return [=](Draw& d) -> Args {
    const Value x = image(d, dims);
    const Ints before = within_image(d, x, dims, 0, slack);
    const Ints after = within_image(d, x, dims, 0, slack);
    Ints padding;
    for (int64_t i = dims; i-- > 0;) padding.insert(padding.end(), {before[i], after[i]});
    return {x, padding};
  };
}

DrawArgs upsample(int64_t dims, bool has_corners) {
  return [=](Draw& d) -> Args {
    Args args{image(d, dims, /*batch_is_optional=*/false), d.several(dims, 1, 6)};
    if (has_corners) args.emplace_back(d.flag());
    return args;
  };
}

// Factors that are not binary fractions make the output's size a matter of rounding.
DrawArgs scale(int64_t dims, bool has_corners) {
  return [=](Draw& d) -> Args {
    Args args{image(d, dims, /*batch_is_optional=*/false), Arg()};
    if (has_corners) args.emplace_back(d.flag());
    const double factor =
        d.flag() ? d.one_of({2.0, 1.5, 0.5}) : static_cast<double>(d.between(1, 7)) / 3;
    args.push_back(Arg::list(Args(dims, factor)));
    return args;
  };
}

}  // namespace

Family spatial_ops() {
  Family ops{.name = "spatial", .weight = 20, .is_heavy = true};
  // Whether an infinite weight meets the padding's zeros is for each kernel to decide.
  ops.add({"conv1d"}, convolution(1, false), kTameOperands);
  ops.add({"conv2d"}, convolution(2, false), kTameOperands);
  ops.add({"conv3d"}, convolution(3, false), kTameOperands);
  ops.add({"conv_transpose1d"}, convolution(1, true), kTameOperands);
  ops.add({"conv_transpose2d.input"}, convolution(2, true), kTameOperands);
  ops.add({"conv_transpose3d.input"}, convolution(3, true), kTameOperands);
  ops.add({"max_pool1d", "avg_pool1d"}, pool(1));
  ops.add({"max_pool2d", "max_pool2d_with_indices", "avg_pool2d"}, pool(2));
  ops.add({"max_pool3d", "max_pool3d_with_indices", "avg_pool3d"}, pool(3));
  ops.add({"adaptive_avg_pool1d", "adaptive_max_pool1d"}, adaptive_pool(1));
  ops.add({"adaptive_avg_pool2d", "_adaptive_avg_pool2d", "adaptive_max_pool2d"}, adaptive_pool(2));
  ops.add({"adaptive_avg_pool3d", "_adaptive_avg_pool3d", "adaptive_max_pool3d"}, adaptive_pool(3));
  ops.add({"reflection_pad1d"}, pad_from_inside(1, 1));
  ops.add({"reflection_pad2d"}, pad_from_inside(2, 1));
  ops.add({"reflection_pad3d"}, pad_from_inside(3, 1));
  ops.add({"replication_pad1d"}, pad_from_inside(1, 0));
  ops.add({"replication_pad2d"}, pad_from_inside(2, 0));
  ops.add({"replication_pad3d"}, pad_from_inside(3, 0));
  ops.add({"constant_pad_nd"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    const int64_t entries = 2 * d.between(1, std::min<int64_t>(x.rank(), 3));
    return {x, d.chance(25) ? d.several(entries, -1, 1) : d.several(entries, 0, 2),
            d.between(0, 1)};
  });
  ops.add({"upsample_nearest1d"}, upsample(1, false));
  ops.add({"upsample_nearest2d", "_upsample_nearest_exact2d"}, upsample(2, false));
  ops.add({"upsample_nearest3d"}, upsample(3, false));
  ops.add({"upsample_linear1d"}, upsample(1, true));
  ops.add({"upsample_bilinear2d", "upsample_bicubic2d"}, upsample(2, true));
  ops.add({"upsample_trilinear3d"}, upsample(3, true));
  ops.add({"pixel_shuffle", "pixel_unshuffle", "channel_shuffle"}, [](Draw& d) -> Args {
    return {image(d, 2), d.between(1, 2)};
  });
  ops.add({"convolution"}, plain_convolution, kTameOperands);
  ops.add({"upsample_nearest1d.vec"}, scale(1, false));
  ops.add({"upsample_nearest2d.vec"}, scale(2, false));
  ops.add({"upsample_nearest3d.vec"}, scale(3, false), kNotNative);
  ops.add({"upsample_trilinear3d.vec"}, scale(3, true), kNotNative);
  ops.add(
      {"max_unpool2d"},
      [](Draw& d) -> Args {
        const Value x = image(d, 2);
        const Ints window = within_image(d, x, 2, 1);
        const std::vector<Value> pooled = d.calls("max_pool2d_with_indices", {x, window, window});
        return {pooled[0], pooled[1], Arg::list(x.sizes(x.rank() - 2))};
      },
      kNotNative | kFixedOperands | kTameOperands);
  ops.add(
      {"fractional_max_pool2d"},
      [](Draw& d) -> Args {
        const Value x = image(d, 2, /*batch_is_optional=*/false);
        const Value samples =
            d.add_input({.dtype = x.dtype,
                         .sizes = d.draft().sizes_of({x.extent(0), x.extent(1), 2}),
                         .among = {0.125, 0.375, 0.875}});
        return {x, d.several(2, 1, 2), d.several(2, 1, 2), samples};
      },
      kNotNative | kFixedOperands | kTameOperands);
  ops.add(
      {"affine_grid_generator"},
      [](Draw& d) -> Args {
        const Value theta = d.new_input({d.extent(), 2, 3}, DType::float32);
        return {theta, Arg::list({theta.size(0), 1, d.between(1, 4), d.between(1, 4)}), d.flag()};
      },
      kNotNative);
  ops.add({"upsample_bilinear2d.vec"}, scale(2, true));
  ops.add({"im2col"}, [](Draw& d) -> Args {
    const Value x = image(d, 2);
    return {x, within_image(d, x, 2, 1), Ints{1, 1}, d.several(2, 0, 1), d.several(2, 1, 2)};
  });
  ops.add({"col2im"}, [](Draw& d) -> Args {
    const Ints kernel = d.several(2, 1, 2);
    const Ints size = d.several(2, 2, 4);
    const int64_t blocks = (size[0] - kernel[0] + 1) * (size[1] - kernel[1] + 1);
    const Shape columns{d.extent(), kernel[0] * kernel[1] * d.between(1, 3), blocks};
    return {d.tensor(columns, DType::float32), size, kernel, Ints{1, 1}, Ints{0, 0}, Ints{1, 1}};
  });
  ops.add(
      {"grid_sampler_2d"},
      [](Draw& d) -> Args {
        const Value x = image(d, 2, /*batch_is_optional=*/false);
        return {x, d.new_input({x.extent(0), d.extent(), d.extent(), 2}, x.dtype), d.between(0, 2),
                d.between(0, 2), d.flag()};
      },
      kTameOperands);
  return ops;
}

}  // namespace stridefuzz
