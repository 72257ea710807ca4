#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

constexpr double kMomentum = 0.1;
constexpr Want kBatchOfChannels{.min_rank = 2, .floating = true, .non_empty = true};

Arg optional_parameter(Draw& d, const Shape& shape, DType dtype) {
  return d.chance(70) ? d.new_input(shape, dtype) : Arg();
}

// The input, normalized_shape, and that many optional parameters.
Args over_last_dims(Draw& d, int parameters) {
  const Value x = d.tensor({.min_rank = 1, .floating = true});
  const int64_t first = d.chance(30) ? d.between(0, x.rank() - 1) : x.rank() - 1;
  const Shape shape(x.shape.begin() + first, x.shape.end());
  Args args{x, Arg::list(x.sizes(first))};
  for (int i = 0; i < parameters; ++i) args.push_back(optional_parameter(d, shape, x.dtype));
  args.emplace_back(kEps);
  return args;
}

// Training gets no running statistics, since it would write to them behind its schema's back.
Args batch_norm(Draw& d) {
  const Value x = d.tensor(kBatchOfChannels);
  const Shape channels{x.extent(1)};
  const bool training = d.flag();
  return {x,
          optional_parameter(d, channels, x.dtype),
          optional_parameter(d, channels, x.dtype),
          training ? Arg() : d.new_constant(channels, x.dtype),
          training ? Arg() : d.new_constant(channels, x.dtype, /*positive=*/true),
          training,
          kMomentum,
          kEps};
}

Args with_parameters(Draw& d, const Value& x) {
  return {x, optional_parameter(d, {x.extent(1)}, x.dtype),
          optional_parameter(d, {x.extent(1)}, x.dtype)};
}

// Kernels may update the statistics, so no element of those is there twice.
Args with_statistics(Draw& d) {
  const Value x = d.tensor(kBatchOfChannels);
  Args args = with_parameters(d, x);
  for (int i = 0; i < 2; ++i) {
    args.push_back(d.draft().add_input(
        {.dtype = x.dtype, .sizes = d.draft().sizes_of({x.extent(1)}), .positive = true}));
  }
  return args;
}

Arg groups_of(Draw& d, const Value& x) {
  const int64_t groups = d.between(1, 4);
  if (groups == 4) return x.size(1);
  return x.extent(1).is_multiple_of(groups) ? groups : 1;
}

Args native_group_norm(Draw& d) {
  const Value x = d.tensor(kBatchOfChannels);
  return {x,
          optional_parameter(d, {x.extent(1)}, x.dtype),
          optional_parameter(d, {x.extent(1)}, x.dtype),
          x.size(0),
          x.size(1),
          product(x.sizes(2)),
          groups_of(d, x),
          kEps};
}

}  // namespace

Family norm_ops() {
  Family ops{.name = "norms", .weight = 10, .is_heavy = true};
  ops.add({"layer_norm", "native_layer_norm"}, [](Draw& d) { return over_last_dims(d, 2); });
  ops.add({"rms_norm"}, [](Draw& d) { return over_last_dims(d, 1); });
  ops.add({"native_batch_norm"}, batch_norm, kFixedOperands);
  const auto with_cudnn = [](Draw& d) {
    Args args = batch_norm(d);
    args.push_back(Arg::keyword("cudnn_enabled", true));
    return args;
  };
  ops.add({"batch_norm"}, with_cudnn, kFixedOperands);
  ops.add({"instance_norm"}, with_cudnn);
  ops.add(
      {"_native_batch_norm_legit"},
      [](Draw& d) {
        const Args operands = with_statistics(d);
        return operands + Args{d.flag(), kMomentum, kEps};
      },
      kNotNative | kFixedOperands);
  ops.add(
      {"_native_batch_norm_legit_no_training", "_batch_norm_with_update"},
      [](Draw& d) {
        return with_statistics(d) + Args{kMomentum, kEps};
      },
      kNotNative | kFixedOperands);
  ops.add(
      {"_native_batch_norm_legit.no_stats"},
      [](Draw& d) {
        return with_parameters(d, d.tensor(kBatchOfChannels)) + Args{true, kMomentum, kEps};
      },
      kFixedOperands);
  ops.add({"renorm"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kBatchOfChannels);
    return {x, 2, d.axis(x), 1.5};
  });
  ops.add({"native_group_norm"}, native_group_norm);
  ops.add({"group_norm"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kBatchOfChannels);
    return {x, groups_of(d, x), optional_parameter(d, {x.extent(1)}, x.dtype),
            optional_parameter(d, {x.extent(1)}, x.dtype)};
  });
  return ops;
}

}  // namespace stridefuzz
