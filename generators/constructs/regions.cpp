#include "program/regions.h"

#include "generators/constructs/constructs.h"

namespace stridefuzz {
namespace {

// What PyTorch lets stand directly inside each kind.
std::vector<RegionKind> kinds_inside(RegionKind outer) {
  using enum RegionKind;
  switch (outer) {
    case checkpoint: return {function, autocast, checkpoint};
    case autocast: return {autocast, autocast, checkpoint, function};
    case vmap: return {grad, grad, jvp, function, vmap};
    case grad: return {function, function, vmap, grad};
    case jvp: return {vmap, grad};
    default: return {cond};
  }
}

class RegionWriter {
 public:
  RegionWriter(Draw& d, Caller& caller, RegionKind kind, bool is_outermost)
      : d_(d), caller_(caller), kind_(kind), is_outermost_(is_outermost) {}

  void write(const Value& x) {
    if (d_.lacks(info_of(kind_).callee)) throw DeadEnd();
    switch (kind_) {
      case RegionKind::checkpoint:
      case RegionKind::grad: end({body(begin({x})[0])}); return;
      case RegionKind::jvp:
        end({body(begin({dense(x), dense(d_.tensor(x.shape, x.dtype))})[0])});
        return;
      case RegionKind::autocast: return write_autocast(x);
      case RegionKind::cond: return write_cond(x);
      case RegionKind::while_loop: return write_while_loop(x);
      case RegionKind::scan: return write_scan(x);
      case RegionKind::vmap: return write_vmap(x);
      case RegionKind::function: return write_function(x);
    }
  }

 private:
  std::vector<Value> delimit(Delimiter::Part part, Args args) {
    return d_.calls(op_of({kind_, part}), std::move(args));
  }
  std::vector<Value> begin(Args args) { return delimit(Delimiter::Part::begin, std::move(args)); }
  std::vector<Value> next(Args args) { return delimit(Delimiter::Part::next, std::move(args)); }
  std::vector<Value> end(Args args) { return delimit(Delimiter::Part::end, std::move(args)); }

  Value dense(const Value& x) {
    return d_.call("clone", {x, Arg::keyword("memory_format", Arg::constant("contiguous_format"))});
  }

  // A float that is computed from `start`, and is no view of anything outside the block.
  Value body(const Value& start) {
    const size_t first = d_.draft().program().calls.size();
    if (is_outermost_ && d_.chance(kind_ == RegionKind::vmap || kind_ == RegionKind::grad ||
                                           kind_ == RegionKind::autocast
                                       ? 50
                                       : 20)) {
      RegionWriter(d_, caller_, d_.one_of(kinds_inside(kind_)), false).write(start);
    } else {
      for (int64_t calls = d_.between(1, 3); calls > 0; --calls) caller_.add_call();
    }
    std::set<std::string> derived{start.name};
    Value result = start;
    const std::vector<Call>& calls = d_.draft().program().calls;
    for (size_t index = first; index < calls.size(); ++index) {
      const auto is_derived = [&](const std::string& name) { return derived.contains(name); };
      if (std::ranges::none_of(calls[index].operands(), is_derived)) continue;
      derived.insert(calls[index].results.begin(), calls[index].results.end());
      const Value* y = d_.draft().value_named(calls[index].results[0]);
      if (y != nullptr && y->usable && is_floating(y->dtype)) result = *y;
    }
    return result.storage == result.name && result.name != start.name && !d_.chance(30)
               ? result
               : d_.call("mul.Tensor", {result, d_.broadcastable_with(result, result.dtype)});
  }

  // Both branches, and every round of a loop, must give the same sizes, dtype and strides.
  Value conforming(Value y, const Value& like) {
    if (y.dtype != like.dtype) y = d_.call("to.dtype", {y, like.dtype});
    if (y.shape != like.shape) y = d_.call("add.Tensor", {like, d_.call("sum", {y})});
    return dense(y);
  }

  void write_autocast(const Value& x) {
    // After a graph break in its caller's block, a function is compiled under the caller's
    // autocast.
    d_.mark_next({.after_break = !is_outermost_ &&
                                 d_.draft().program().calls.back().op ==
                                     op_of({kind_, Delimiter::Part::begin}) &&
                                 d_.flag(),
                  .autocast = is_outermost_ && d_.chance(25)});
    Value y = begin({x, Arg::keyword("enabled", d_.chance(is_outermost_ ? 75 : 25))})[0];
    if (y.rank() > 0 && (!is_outermost_ || d_.flag()))
      y = d_.call("linear", {y, d_.new_input({d_.extent(), y.extent(-1)}, y.dtype)});
    end({body(y)});
  }

  void write_cond(const Value& x) {
    const Value flag = d_.add_input({.dtype = DType::boolean, .among = {d_.between(0, 1)}});
    const Value if_true = begin({flag, d_.flag() ? x : dense(x)})[0];
    const Value if_false = next({conforming(body(if_true), if_true)})[0];
    end({conforming(body(if_false), if_false)});
  }

  void write_while_loop(const Value& x) {
    // From PyTorch 2.9 or so, a block may write to a tensor outside, if no gradient is recorded.
    std::optional<Value> state;
    if (d_.chance(30)) state = d_.new_target(d_.shape({.non_empty = true}), DType::float32);
    const auto perhaps_write = [&] {
      if (!state || !d_.chance(60)) return;
      d_.mark_next({});
      d_.call("add_.Scalar", {*state, 1});
    };
    perhaps_write();
    const Args start{d_.call("new_zeros", {x, Ints{}, Arg::keyword("dtype", DType::int64)}),
                     dense(x)};
    d_.mark_next({.no_grad = state.has_value()});
    const Value tested = begin(start)[0];
    perhaps_write();
    const std::vector<Value> carried =
        next({d_.call("lt.Scalar", {tested, d_.one_of({2, 3, 1, 0})})});
    perhaps_write();
    const Value count = d_.call("add.Scalar", {carried[0], 1});
    const Value y = d_.call("tanh", {carried[1]});
    end({count, conforming(body(y), carried[1])});
  }

  void write_scan(const Value& x) {
    if (x.rank() == 0) throw DeadEnd();
    const Value carry = d_.new_input({x.shape.begin() + 1, x.shape.end()}, x.dtype, Arrangement{});
    const std::vector<Value> step = begin({carry, x});
    const Value y = body(d_.call(d_.flag() ? "add.Tensor" : "mul.Tensor", {step[0], step[1]}));
    end({conforming(y, step[0]), dense(y)});
  }

  void write_vmap(const Value& x) {
    if (x.rank() == 0) throw DeadEnd();
    Args args{x};
    if (d_.chance(40)) args.push_back(Arg::keyword("in_dims", d_.between(0, x.rank() - 1)));
    end({body(begin(args)[0])});
  }

  // Its blocks may use nothing from outside. Its backward is not the derivative of its forward, so
  // that a compiler which takes that in its place is found out.
  void write_function(const Value& x) {
    const Value argument = begin({x})[0];
    const std::vector<Value> given =
        next({d_.call(d_.one_of({"tanh", "round", "clone", "alias", "relu"}), {argument})});
    const Value& gradient = given[0];
    const Value& saved = given[1];
    end({d_.flag() ? d_.call("mul.Tensor", {gradient, d_.call("cos", {saved})})
                   : d_.call("mul.Tensor", {gradient, d_.one_of({3, -1})})});
  }

  Draw& d_;
  Caller& caller_;
  const RegionKind kind_;
  const bool is_outermost_;
};

}  // namespace

void add_region(Draw& d, Caller& caller) {
  const std::span<const RegionInfo> kinds = region_table();
  const RegionKind kind = kinds[d.between(0, std::ssize(kinds) - 1)].kind;
  RegionWriter(d, caller, kind, /*is_outermost=*/true)
      .write(d.tensor({.floating = true, .non_empty = true}));
}

}  // namespace stridefuzz
