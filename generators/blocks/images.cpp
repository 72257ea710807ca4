// The parts of convolutional models.

#include "generators/blocks/model.h"
#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

Value convolved(Model& m, const Value& x, int64_t channels) {
  const int64_t given = x.extent(1)[0];
  const int64_t window = m.d.one_of({1, 3, 3});
  const int64_t groups = channels == given && m.d.chance(25) ? given : 1;
  const int64_t terms = given / groups * window * window;
  return m.call("conv2d", {x, m.weight({channels, given / groups, window, window}, terms),
                           m.weight_or_none({channels}), Ints{1, 1}, Ints(2, window / 2),
                           Ints{1, 1}, groups});
}

Value image_norm(Model& m, const Value& x) {
  const Shape channels{x.extent(1)};
  const Args affine{m.weight(channels), m.weight(channels)};
  if (m.d.chance(40)) return m.call("group_norm", Args{x, m.d.one_of({1, 2, 4})} + affine);
  const Args statistics{m.buffer(channels), m.buffer(channels, /*positive=*/true)};
  return m.call("batch_norm", Args{x} + affine + statistics +
                                  Args{m.trains() && m.d.chance(70), 0.1, kEps, true});
}

Value convolution_with_norm(Model& m, const Value& x) {
  Value y = convolved(m, x, m.d.flag() ? x.extent(1)[0] : m.d.one_of({8, 12, 20}));
  if (m.d.chance(80)) y = image_norm(m, y);
  if (y.shape == x.shape && m.d.flag()) y = m.add(y, x);
  return m.d.chance(80) ? m.activation(y) : y;
}

// A diffusion model adds the step's embedding to each pixel.
Value with_embedding(Model& m, const Value& x) {
  const Value step = m.linear(m.activations({x.extent(0), 8}), x.extent(1)[0]);
  const Value y = m.add(x, m.call("view", {step, Arg::list({x.size(0), -1, 1, 1})}));
  return m.activation(image_norm(m, y));
}

Value squeezed_and_excited(Model& m, const Value& x) {
  const Value means = m.call("mean.dim", {x, Ints{2, 3}, true});
  return m.mul(x, m.call("sigmoid", {convolved(m, means, x.extent(1)[0])}));
}

Value down_and_up(Model& m, const Value& x) {
  const Value small = m.call(m.d.one_of({"avg_pool2d", "max_pool2d"}), {x, Ints{2, 2}});
  const Ints sizes{x.extent(2)[0], x.extent(3)[0]};
  const Value large = m.d.flag() ? m.call("upsample_nearest2d", {small, sizes})
                                 : m.call("upsample_bilinear2d", {small, sizes, false});
  return m.call("cat", {Arg::list({large, m.skipped_from(x)}), 1});
}

Value over_channels(Model& m, const Value& x) {
  const Value last = m.call("permute", {x, Ints{0, 2, 3, 1}});
  const Value y = m.call("layer_norm", {last, Ints{x.extent(1)[0]}, m.weight({x.extent(1)})});
  return m.add(x, m.call("permute", {m.d.flag() ? y : m.activation(y), Ints{0, 3, 1, 2}}));
}

Value rearranged(Model& m, const Value& x) {
  if (m.d.flag()) return m.call(m.d.one_of({"pixel_shuffle", "pixel_unshuffle"}), {x, 2});
  const std::vector<Value> halves = m.calls("chunk", {x, 2, 1});
  const Value joined = m.call("stack", {Arg::list({halves[0], m.activation(halves[1])}), 2});
  return m.call("flatten.using_ints", {joined, 1, 2});
}

}  // namespace

const Weighted<Part>& image_parts() {
  static const Weighted<Part> kParts{{convolution_with_norm, 7},
                                     {image_norm, 2},
                                     {with_embedding, 3},
                                     {squeezed_and_excited, 2},
                                     {down_and_up, 2},
                                     {over_channels, 2},
                                     {rearranged, 2}};
  return kParts;
}

}  // namespace stridefuzz
