#include "generators/ops/images.h"

// Backward kernels that graphs call by name. They trust their operands to come from the forward
// call, so each entry makes that call first.
namespace stridefuzz {
namespace {

Arg mask(bool input, bool weight, bool bias) { return Arg::list({input, weight, bias}); }

Value gradient_for(Draw& d, const Value& y) { return d.new_constant(y.shape, y.dtype); }

Args window(Draw& d, const Value& x) {
  return {within_image(d, x, 2, 1), d.several(2, 1, 2), Ints{0, 0}};
}

}  // namespace

Family backward_ops() {
  Family ops{.name = "backward", .weight = 3, .traits = kTameOperands, .is_heavy = true};
  ops.add({"_adaptive_avg_pool2d_backward"}, [](Draw& d) -> Args {
    const Value x = image(d, 2);
    return {gradient_for(d, d.call("_adaptive_avg_pool2d", {x, d.several(2, 1, 4)})), x};
  });
  ops.add({"avg_pool2d_backward"}, [](Draw& d) {
    const Value x = image(d, 2);
    const Args sizes = window(d, x);
    const Args args = Args{x} + sizes + Args{d.flag(), d.flag(), Arg()};
    return Args{gradient_for(d, d.call("avg_pool2d", args))} + args;
  });
  ops.add({"max_pool2d_with_indices_backward"}, [](Draw& d) {
    const Value x = image(d, 2);
    const Args sizes = window(d, x);
    const Args args = Args{x} + sizes + Args{Ints{1, 1}, d.flag()};
    const std::vector<Value> y = d.calls("max_pool2d_with_indices", args);
    return Args{gradient_for(d, y[0])} + args + Args{y[1]};
  });
  ops.add({"convolution_backward"}, [](Draw& d) {
    const Args args = plain_convolution(d);
    return Args{gradient_for(d, d.call("convolution", args))} + args +
           Args{mask(true, true, false)};
  });
  ops.add({"native_layer_norm_backward"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .floating = true, .non_empty = true});
    const Arg last = Arg::list({x.size(-1)});
    const std::vector<Value> y = d.calls("native_layer_norm", {x, last, Arg(), Arg(), kEps});
    return {gradient_for(d, x), x, last, y[1], y[2], Arg(), Arg(), mask(true, false, false)};
  });
  // Autograd makes these operands contiguous, and the kernel does not check.
  ops.add({"native_group_norm_backward"}, [](Draw& d) {
    const Shape shape = d.shape({.min_rank = 2, .non_empty = true});
    const Value x = d.new_input(shape, DType::float32, Arrangement{});
    const Args sizes{x.size(0), x.size(1), product(x.sizes(2)), 1};
    const std::vector<Value> y =
        d.calls("native_group_norm", Args{x, Arg(), Arg()} + sizes + Args{kEps});
    return Args{d.new_input(shape, x.dtype, Arrangement{}), x, y[1], y[2], Arg()} + sizes +
           Args{mask(true, false, false)};
  });
  ops.add({"embedding_dense_backward"}, [](Draw& d) -> Args {
    const Value gradient = d.tensor({.min_rank = 2, .max_rank = 4, .floating = true});
    const int64_t rows = d.between(2, 5);
    return {gradient, d.new_indices({gradient.shape.begin(), gradient.shape.end() - 1}, rows), rows,
            -1, d.flag()};
  });
  ops.add({"native_dropout_backward"}, [](Draw& d) -> Args {
    const Value gradient = d.tensor({.floating = true});
    return {gradient, d.tensor(gradient.shape, DType::boolean), 2.0};
  });
  return ops;
}

}  // namespace stridefuzz
