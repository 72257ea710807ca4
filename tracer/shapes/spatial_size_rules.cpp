#include "tracer/shapes/shape_rules.h"

// Sizes of convolutions, pools, pads and the like.
namespace stridefuzz::tracer {
namespace {

// One entry may stand for all dimensions.
Sym entry(const CallShapes& c, std::string_view name, size_t dim, const Sym& otherwise = 1) {
  const Syms all = c.integers(name);
  return all.empty() ? otherwise : all[std::min(dim, all.size() - 1)];
}

// How many windows fit along a spatial dimension.
Sym windows(const CallShapes& c, size_t dim, const Sym& size, const Sym& kernel,
            const Sym& stride) {
  const Sym padding = entry(c, "padding", dim, 0);
  const Sym room = size + padding * 2 - entry(c, "dilation", dim) * (kernel - 1) - 1;
  if (!c.flag("ceil_mode")) return room / stride + 1;
  // The last window must begin inside the image or the padding before it.
  const Sym count = (room + stride - 1) / stride + 1;
  return (count - 1) * stride >= size + padding ? count - 1 : count;
}

Sizes convolution(const CallShapes& c) {
  Syms sizes = c["input"].sizes;
  const Syms& weight = c["weight"].sizes;
  const bool is_transposed = c.flag("transposed");
  sizes[1] = is_transposed ? weight[1] * c.integer("groups") : weight[0];
  for (size_t dim = 0; dim + 2 < sizes.size(); ++dim) {
    Sym& size = sizes[dim + 2];
    const Sym stride = entry(c, "stride", dim);
    size = !is_transposed ? windows(c, dim, size, weight[dim + 2], stride)
                          : (size - 1) * stride - entry(c, "padding", dim, 0) * 2 +
                                entry(c, "dilation", dim) * (weight[dim + 2] - 1) +
                                entry(c, "output_padding", dim, 0) + 1;
  }
  return {sizes};
}

template <size_t Dims>
Sizes pool(const CallShapes& c) {
  Syms sizes = c.at(0).sizes;
  for (size_t dim = 0; dim < Dims; ++dim) {
    Sym& size = sizes[sizes.size() - Dims + dim];
    const Sym kernel = entry(c, "kernel_size", dim);
    size = windows(c, dim, size, kernel, entry(c, "stride", dim, kernel));
  }
  return {sizes, sizes};
}

Sizes to_output_size(const CallShapes& c) {
  Syms sizes = c.at(0).sizes;
  const Syms wanted = c.integers("output_size");
  std::ranges::copy_backward(wanted, sizes.end());
  return {sizes, sizes};
}

// Its second argument has a pair for each dimension, from the last one on.
Sizes padded(const CallShapes& c) {
  Syms sizes = c.at(0).sizes;
  const Syms padding = c.node.args[1].integers();
  for (size_t i = 0; i < padding.size(); ++i) {
    Sym& size = sizes[sizes.size() - 1 - i / 2];
    size = size + padding[i];
  }
  return {sizes};
}

Sizes shuffled(const CallShapes& c) {
  Syms sizes = c.at(0).sizes;
  const Sym& factor = c.node.args[1].integer;
  const bool grows = c.node.arg("upscale_factor").is_given();
  for (auto size = sizes.end() - 2; size != sizes.end(); ++size)
    *size = grows ? *size * factor : *size / factor;
  Sym& channels = sizes[sizes.size() - 3];
  channels = grows ? channels / (factor * factor) : channels * factor * factor;
  return {sizes};
}

Sizes columns(const CallShapes& c) {
  const Syms& image = c.at(0).sizes;
  Syms sizes(image.begin(), image.end() - 2);
  sizes.back() = sizes.back() * numel(c.integers("kernel_size"));
  Sym blocks = 1;
  for (size_t dim = 0; dim < 2; ++dim) {
    blocks = blocks * windows(c, dim, image[image.size() - 2 + dim], entry(c, "kernel_size", dim),
                              entry(c, "stride", dim));
  }
  sizes.push_back(blocks);
  return {sizes};
}

Sizes from_columns(const CallShapes& c) {
  Syms sizes(c.at(0).sizes.begin(), c.at(0).sizes.end() - 1);
  sizes.back() = sizes.back() / numel(c.integers("kernel_size"));
  std::ranges::copy(c.integers("output_size"), std::back_inserter(sizes));
  return {sizes};
}

}  // namespace

void add_spatial_size_rules(SizeRules& rules) {
  using C = const CallShapes&;
  rules.add({"convolution"}, convolution);
  rules.add({"convolution_backward"}, [](C c) {
    return Sizes{c["input"].sizes, c["weight"].sizes, {c["grad_output"].sizes[1]}};
  });
  rules.add({"avg_pool2d", "max_pool2d_with_indices"}, pool<2>);
  rules.add({"avg_pool3d", "max_pool3d_with_indices"}, pool<3>);
  // clang-format off
  rules.add({"_adaptive_avg_pool2d", "_adaptive_avg_pool3d", "adaptive_max_pool2d", "adaptive_max_pool3d",
             "upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d", "_upsample_nearest_exact2d",
             "upsample_linear1d", "upsample_bilinear2d", "upsample_bicubic2d", "upsample_trilinear3d"},
            to_output_size);
  rules.add({"constant_pad_nd", "reflection_pad1d", "reflection_pad2d", "reflection_pad3d",
             "replication_pad1d", "replication_pad2d", "replication_pad3d"},
            padded);
  rules.add({"avg_pool2d_backward", "avg_pool3d_backward", "max_pool2d_with_indices_backward",
             "max_pool3d_with_indices_backward", "max_pool2d_backward", "_adaptive_avg_pool2d_backward",
             "_adaptive_avg_pool3d_backward", "adaptive_max_pool2d_backward", "adaptive_max_pool3d_backward",
             "reflection_pad1d_backward", "reflection_pad2d_backward", "reflection_pad3d_backward",
             "replication_pad1d_backward", "replication_pad2d_backward", "replication_pad3d_backward"},
            [](C c) { return Sizes{c["self"].sizes}; });
  rules.add({"upsample_nearest1d_backward", "upsample_nearest2d_backward", "upsample_nearest3d_backward",
             "_upsample_nearest_exact2d_backward", "upsample_linear1d_backward",
             "upsample_bilinear2d_backward", "upsample_bicubic2d_backward", "upsample_trilinear3d_backward"},
            [](C c) { return Sizes{c.integers("input_size")}; });
  // clang-format on
  rules.add({"pixel_shuffle", "pixel_unshuffle"}, shuffled);
  rules.add({"im2col"}, columns);
  rules.add({"col2im"}, from_columns);
  rules.add({"grid_sampler_2d"}, [](C c) {
    return Sizes{{c.at(0).sizes[0], c.at(0).sizes[1], c["grid"].sizes[1], c["grid"].sizes[2]}};
  });
  rules.add({"grid_sampler_2d_backward"}, [](C c) {
    return Sizes{c["input"].sizes, c["grid"].sizes};
  });
}

}  // namespace stridefuzz::tracer
