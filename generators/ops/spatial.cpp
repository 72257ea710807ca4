#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

// A tensor with channels and `dims` spatial dimensions; batched unless it may be otherwise.
Value image(Draw& d, int64_t dims, bool batch_is_optional = true) {
  const int64_t rank = dims + (batch_is_optional && d.chance(15) ? 1 : 2);
  return d.tensor({.min_rank = rank, .max_rank = rank, .floating = true, .non_empty = true});
}

// One number for each spatial dimension, from `low` to 3 or to that dimension's size less `slack`.
Ints within_image(Draw& d, const Value& x, int64_t dims, int64_t low, int64_t slack = 0) {
  Ints values;
  for (int64_t dim = -dims; dim < 0; ++dim) {
    values.push_back(d.between(low, std::min<int64_t>(3, x.extent(dim).min() - slack)));
  }
  return values;
}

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
    return {x, kernel, d.several(dims, 1, 2), padding, Arg::keyword("ceil_mode", d.chance(30))};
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

}  // namespace

Family spatial_ops() {
  Family ops{.weight = 20};
  ops.add({"conv1d"}, convolution(1, false));
  ops.add({"conv2d"}, convolution(2, false));
  ops.add({"conv3d"}, convolution(3, false));
  ops.add({"conv_transpose1d"}, convolution(1, true));
  ops.add({"conv_transpose2d.input"}, convolution(2, true));
  ops.add({"conv_transpose3d.input"}, convolution(3, true));
  ops.add({"max_pool1d", "avg_pool1d"}, pool(1));
  ops.add({"max_pool2d", "avg_pool2d"}, pool(2));
  ops.add({"max_pool3d", "avg_pool3d"}, pool(3));
  ops.add({"adaptive_avg_pool1d"}, adaptive_pool(1));
  ops.add({"adaptive_avg_pool2d", "adaptive_max_pool2d"}, adaptive_pool(2));
  ops.add({"adaptive_avg_pool3d", "adaptive_max_pool3d"}, adaptive_pool(3));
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
  ops.add({"upsample_nearest2d"}, upsample(2, false));
  ops.add({"upsample_nearest3d"}, upsample(3, false));
  ops.add({"upsample_linear1d"}, upsample(1, true));
  ops.add({"upsample_bilinear2d", "upsample_bicubic2d"}, upsample(2, true));
  ops.add({"upsample_trilinear3d"}, upsample(3, true));
  ops.add({"pixel_shuffle", "pixel_unshuffle", "channel_shuffle"}, [](Draw& d) -> Args {
    return {image(d, 2), d.between(1, 2)};
  });
  return ops;
}

}  // namespace stridefuzz
