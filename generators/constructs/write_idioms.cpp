#include "generators/constructs/constructs.h"
#include "generators/constructs/idioms.h"
#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

Value state_tensor(Draw& d, int64_t least_rank) {
  return d.new_target(d.shape({.min_rank = least_rank, .max_rank = 4, .non_empty = true}),
                      DType::float32);
}

// A source that has the target's sizes, and is often computed from the target itself.
Value source_for(Draw& d, const Value& target) {
  if (target.rank() == 0 || d.chance(40)) return d.new_constant(target.shape, target.dtype);
  const int64_t dim = d.axis(target);
  switch (d.between(0, 2)) {
    case 0: return d.call("flip", {target, Ints{dim}});
    case 1: return d.call("roll", {target, Ints{1}, Ints{dim}});
    default: return d.call("cumsum", {target, dim});
  }
}

void cache_update(Draw& d) {
  const Value cache = state_tensor(d, 2);
  const int64_t dim = d.between(0, cache.rank() - 1);
  Shape step = cache.shape;
  step[dim] = 1;
  if (d.chance(30)) d.call("sum", {cache});
  const Value fresh = d.call("tanh", {d.new_constant(step, cache.dtype)});
  const int64_t way = d.between(0, 2);
  if (way == 0) {
    const int64_t place = d.between(0, cache.extent(dim).min() - 1);
    d.call("copy_", {d.call("narrow", {cache, dim, place, 1}), fresh});
  } else if (const Value place = d.new_indices({1}, cache.extent(dim)); way == 1) {
    d.call("index_copy_", {cache, dim, place, fresh});
  } else {
    d.call("index_put_", {cache, Arg::list(Args(dim) + Args{place}), fresh});
  }
  d.call("mul.Tensor", {cache, d.broadcastable_with(cache, cache.dtype)});
}

void optimizer_step(Draw& d) {
  std::vector<Value> parameters;
  for (int64_t count = d.between(1, 2); count > 0; --count)
    parameters.push_back(state_tensor(d, 1));
  const auto each = [&](const auto& make) {
    Args items;
    for (const Value& x : parameters) items.push_back(make(x));
    return Arg::list(items);
  };
  const Arg weights = each([](const Value& x) { return x; });
  const Arg gradients = each([&](const Value& x) { return source_for(d, x); });
  const auto new_state = [&] {
    return each([&](const Value& x) { return d.new_target(x.shape, x.dtype, true); });
  };
  const int64_t way = d.between(0, 3);
  if (way <= 1) {
    d.call(d.one_of({"_foreach_add_.List", "_foreach_sub_.List", "_foreach_mul_.List",
                     "_foreach_copy_"}),
           {weights, gradients});
  } else if (const Arg moments = new_state(); way == 2) {
    d.call("_foreach_mul_.Scalar", {moments, 0.9});
    d.call("_foreach_add_.List", {moments, gradients});
    d.call("_foreach_add_.List", {weights, moments, Arg::keyword("alpha", -0.1)});
  } else {
    const Arg squares = new_state();
    d.call("_foreach_lerp_.Scalar", {moments, gradients, 0.1});
    d.call("_foreach_addcmul_.Scalar", {squares, gradients, gradients, 0.5});
    const std::vector<Value> roots = d.calls("_foreach_sqrt", {squares});
    d.call("_foreach_addcdiv_.Scalar",
           {weights, moments, Arg::list({roots.begin(), roots.end()}), -0.1});
  }
  d.call("clone", {parameters[0]});
}

// Its kernels walk all tensors of a parameter alike, so those share one dense layout.
void fused_optimizer_step(Draw& d) {
  const Shape shape = d.shape({.min_rank = 1, .non_empty = true});
  const auto tensors = [&](bool positive) {
    return Arg::list(
        {d.draft().add_input({.sizes = d.draft().sizes_of(shape), .positive = positive})});
  };
  Args args{tensors(false), tensors(false), tensors(false)};
  const auto option = [&](const char* name, const Arg& value) {
    args.push_back(Arg::keyword(name, value));
  };
  const char* op = d.one_of({"_fused_sgd_", "_fused_adam_", "_fused_adamw_"});
  if (op == std::string_view("_fused_sgd_")) {
    option("momentum", 0.9);
    option("dampening", 0.0);
    option("nesterov", d.flag());
    option("is_first_step", d.flag());
  } else {
    args = args +
           Args{tensors(true), Arg::list({}), Arg::list({d.draft().add_input({.among = {2.0}})})};
    option("beta1", 0.9);
    option("beta2", 0.99);
    option("eps", 1e-3);
    option("amsgrad", false);
  }
  option("lr", 0.1);
  option("weight_decay", d.one_of({0.0, 0.1}));
  option("maximize", d.flag());
  d.call(op, args);
  d.call("clone", {args[0].items[0]});
}

void writes_to_one_tensor(Draw& d) {
  Value x = state_tensor(d, 1);
  if (d.flag()) x = d.call(d.one_of({"clone", "neg", "zeros_like"}), {x});
  for (int64_t writes = d.between(2, 3); writes > 0; --writes) {
    const Value part = d.flag() ? x : d.call("slice.Tensor", Args{x} + slice_of(d, x));
    if (d.chance(30)) d.call(d.one_of({"clone", "sum"}), {x});
    if (d.chance(30)) {
      d.call("masked_fill_.Scalar", {part, d.new_constant(part.shape, DType::boolean), 2});
    } else {
      const Value source = source_for(d, part);
      d.call(d.one_of({"copy_", "add_.Tensor", "mul_.Tensor"}), {part, source});
    }
  }
  d.call("sin", {x});
}

// A compiler turns these into writes, where it believes that nobody reads the old values.
void update_of_a_copy(Draw& d) {
  const OpDef& op = op_named(
      aten_schema_name(d.one_of({"slice_scatter", "select_scatter", "diagonal_scatter", "index_put",
                                 "scatter.src", "scatter_add", "index_add", "index_copy"})));
  d.call(op.name, op.draw(d));
  d.chance(70) ? probe_write_back(d) : probe_aliasing(d);
}

// As double buffering has it. The writes to inputs come last in a compiled graph, in some order.
void exchange_of_buffers(Draw& d) {
  std::array buffers{state_tensor(d, 1), Value()};
  buffers[1] = d.new_target(buffers[0].shape, buffers[0].dtype);
  if (d.flag()) std::swap(buffers[0], buffers[1]);
  const auto copy_of = [&](const Value& x) {
    return d.chance(60) ? d.call("clone", {x})
           : d.flag()   ? d.call("mul.Tensor", {x, d.between(1, 2)})
                        : source_for(d, x);
  };
  const Value kept = copy_of(buffers[0]);
  const Value next = d.flag() ? buffers[1] : copy_of(buffers[1]);
  d.call(d.one_of({"copy_", "copy_", "add_.Tensor"}), {buffers[0], next});
  d.call(d.one_of({"copy_", "copy_", "sub_.Tensor"}),
         {buffers[1], d.chance(80) ? kept : buffers[0]});
}

// AOT Autograd returns such results by replaying their views on the base.
void views_of_one_base(Draw& d) {
  Value base = d.tensor({.min_rank = 1, .floating = true, .non_empty = true});
  if (d.chance(70)) base = d.call(d.one_of({"sin", "exp", "clone"}), {base});
  std::vector<Value> aliases{base};
  for (int64_t count = d.between(1, 3); count > 0; --count) {
    const Value x = d.one_of(aliases);
    if (x.rank() == 0 || x.is_empty()) continue;
    const int64_t dim = d.axis(x);
    const std::vector<std::pair<const char*, Args>> views{
        {"detach", {x}},
        {"slice.Tensor", Args{x} + slice_of(d, x)},
        {"transpose.int", {x, 0, -1}},
        {"select.int", {x, dim, -1}},
        {"chunk", {x, 2, dim}},
        {"unsqueeze", {x, 0}},
        {"view_as", {x, x}}};
    const auto& [op, args] = d.one_of(views);
    aliases.push_back(d.one_of(d.calls(op, args)));
  }
  const Value written = d.one_of(aliases);
  if (!written.writable || written.overlaps || d.chance(30)) return;
  const Arg operand = d.flag() ? Arg(3) : d.new_input(written.shape, written.dtype);
  d.call(d.flag() ? "mul_.Tensor" : "add_.Tensor", {written, operand});
  if (d.flag()) d.call("cos", {d.one_of(aliases)});
}

}  // namespace

Weighted<Idiom> write_idioms() {
  return {{cache_update, 2},         {optimizer_step, 3},   {fused_optimizer_step, 1},
          {writes_to_one_tensor, 2}, {update_of_a_copy, 3}, {exchange_of_buffers, 2},
          {views_of_one_base, 3}};
}

}  // namespace stridefuzz
