#include "oracle/witness/witness.h"

#include "program/operators.h"

// A new way to show harm is one more Continuation here. It should use only what ordinary code uses,
// and pass in a PyTorch without the bug. It may guess: witness.cpp keeps one only if eager runs it,
// torch.compile gets it wrong, and the finding's program alone does not fail in that way.
namespace stridefuzz {
namespace {

constexpr int kFillValue = 7;

// Appends calls, each on the result of the last.
class Chain {
 public:
  Chain(Program program, std::string last) : program_(std::move(program)), last_(std::move(last)) {}

  Chain& call(std::string_view op, Args args = {}) {
    args.insert(args.begin(), Arg::tensor(last_));
    last_ = "after_" + last_;
    program_.calls.push_back({{last_}, aten_schema_name(op), std::move(args)});
    return *this;
  }
  Chain& permute(const Ints& order) { return order.empty() ? *this : call("permute", {order}); }

  const std::string& last() const { return last_; }
  Program returning(const std::string& name) const {
    Program program = program_;
    program.outputs = {{name}};
    return program;
  }
  Program done() const { return returning(last_); }

 private:
  Program program_;
  std::string last_;
};

// Empty for the contiguous order.
Ints memory_order(const Geometry& geometry) { return normalised(approximate(geometry)).order; }

Ints inverse_of(const Ints& order) {
  Ints inverse(order.size());
  for (size_t position = 0; position < order.size(); ++position) {
    inverse[order[position]] = static_cast<int64_t>(position);
  }
  return inverse;
}

std::vector<Continuation> after_result(Program program, const Mismatch& evidence) {
  drop_backward(program);
  const std::string y = program.outputs[evidence.site->index].name;
  const auto from_y = [&] { return Chain(program, y); };
  if (evidence.kind == Kind::alias) {
    const size_t inputs = program.inputs.size();
    const size_t other = evidence.other_alias;
    const std::string& x =
        other < inputs ? program.inputs[other].name : program.outputs[other - inputs].name;
    return {{from_y().call("fill_.Scalar", {kFillValue}).returning(x), "a write to the result"}};
  }
  const Ints eager = memory_order(evidence.eager_layout);
  const Ints traced = memory_order(evidence.traced_layout);
  const Ints flat{-1};
  std::vector<Continuation> found{{from_y().permute(eager).call("view", {flat}).done(),
                                   "a view of the result, which eager allows", true},
                                  {from_y().permute(traced).call("reshape", {flat}).done(),
                                   "a reshape of the result, which is traced as a view"}};
  for (const Ints& order : {eager, traced}) {
    found.push_back(
        {from_y().permute(order).call("contiguous").call("fill_.Scalar", {kFillValue}).returning(y),
         "a write through contiguous()", false, true});
  }
  const Geometry& layout = evidence.eager_layout;
  found.push_back({from_y()
                       .call("as_strided", {layout.sizes, layout.strides, layout.offset})
                       .call("mul.Tensor", {3})
                       .done(),
                   "as_strided on the result", false, true});
  return found;
}

// The backward of a view reshapes the gradient, and is traced as a view if that seems to fit.
std::vector<Continuation> before_input(const Program& program, const Mismatch& evidence) {
  const Input& x = program.inputs.at(evidence.site->index);
  const Geometry layout = geometry_of(x.sizes, x.layout, program.bindings[0]);
  const Ints traced = memory_order(evidence.traced_layout);
  Ints sizes = layout.sizes;
  for (size_t position = 0; position < traced.size(); ++position) {
    sizes[position] = layout.sizes[traced[position]];
  }
  Chain chain({}, x.name);
  chain.call("view", {sizes}).permute(inverse_of(traced));
  if (const Ints order = memory_order(layout); order != traced) {
    chain.permute(order).call("contiguous").permute(inverse_of(order));
  }
  Program longer = program;
  longer.inputs[evidence.site->index].sizes = {layout.numel()};
  longer.inputs[evidence.site->index].layout = Arrangement{};
  replace_uses(longer, x.name, chain.last());
  const std::vector<Call> first = chain.done().calls;
  longer.calls.insert(longer.calls.begin(), first.begin(), first.end());
  // AOT Autograd copies a tangent into the layout that it guessed, so a view has to lay it out.
  for (Output& y : longer.outputs) {
    if (!y.tangent) continue;
    Chain after(longer, y.name);
    Ints expanded;
    for (size_t dim = 0; dim < y.tangent->step.size(); ++dim) {
      if (y.tangent->step[dim] == 0) expanded.push_back(static_cast<int64_t>(dim));
    }
    if (!expanded.empty()) after.call("sum.dim_IntList", {expanded, true});
    after.permute(y.tangent->order).call("reshape", {Ints{-1}});
    longer.calls = after.done().calls;
    y = {after.last(), Arrangement{}};
  }
  return {{longer, "the backward of a view before the operator"}};
}

}  // namespace

std::vector<Continuation> continuations_of(const Program& program, const Mismatch& evidence) {
  if (!evidence.site) return {};
  if (evidence.site->role == Role::output) return after_result(program, evidence);
  if (evidence.site->role == Role::gradient) return before_input(program, evidence);
  return {};
}

}  // namespace stridefuzz
