#include "tracer/interpret.h"

#include "eager/dispatch.h"
#include "eager/tensors.h"
#include "tracer/boxing.h"

namespace stridefuzz::tracer {
namespace {

// An extreme is one of the elements exactly, which rules rely on to find its place.
bool only_selects(const Node& node) {
  const auto* reduce = std::get_if<ReducePrim>(&node.op);
  const auto* scan = std::get_if<ScanPrim>(&node.op);
  return (reduce != nullptr && reduce->reduction >= kernels::Reduction::maximum) ||
         (scan != nullptr && scan->reduction >= kernels::Reduction::maximum);
}

}  // namespace

std::optional<Bound> Interpreter::bind(const Graph& graph, const Tensors& inputs,
                                       std::string* why_not) {
  std::vector<Geometry> actual;
  actual.reserve(inputs.size());
  for (const at::Tensor& input : inputs) actual.push_back(geometry_of(input));
  std::optional<Bound> bound = graph.shapes->bind(actual, why_not);
  for (size_t i = 0; bound && i < inputs.size(); ++i) {
    if (graph.meta(graph.inputs[i]).under(*bound) == actual[i]) continue;
    if (why_not != nullptr) *why_not = "an input has another layout, or a size that was 0 or 1";
    return std::nullopt;
  }
  return bound;
}

Interpreter::Interpreter(const Graph& graph, Bound bound, const Stages& stages, at::Device device,
                         Observer observer)
    : graph_(graph),
      bound_(std::move(bound)),
      stages_(stages),
      device_(device),
      observer_(std::move(observer)),
      tensors_(graph.values.size()) {}

// Predictions took no symbol for 1. If one is, and they fail, a new trace will judge the law.
bool Interpreter::is_recorded(const Geometry& actual, ValueId id, const AtenOp& op) const {
  const Geometry recorded = graph_.meta(id).under(bound_);
  return bound_.has_ones() ? actual == recorded
                           : is_as_recorded(actual, recorded, graph_.values[id], op.name);
}

const AtenOp* Interpreter::check_records(const Tensors& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) tensors_[graph_.inputs[i]] = inputs[i];
  for (const ValueId id : graph_.tangents) {
    if (id != kNoValue)
      tensors_[id] = make_random(graph_.meta(id).under(bound_), graph_.meta(id).dtype, device_, 0);
  }
  for (const Node& node : graph_.undecomposed) {
    if (node.aten() == nullptr) {
      std::visit([&](const auto& op) { execute(op, node); }, node.op);
      continue;
    }
    Stack results = call_aten(
        node, [&](ValueId id) { return tensors_[id]; }, &bound_);
    size_t index = 0;
    bool holds = numbers_among(results) == node.numbers;
    for_each_result(results, [&](at::Tensor& result) {
      holds = holds && index < node.results.size();
      const ValueId id = holds ? node.results[index++] : kNoValue;
      if (id == kNoValue) return;
      holds = result.defined() && is_recorded(geometry_of(result), id, *node.aten());
      if (!holds) return;
      // A kernel may return a view for some sizes only, as CUDA's channel_shuffle does.
      bool is_view = false;
      for_each_value(node.args, [&](ValueId x) { is_view |= result.is_alias_of(tensors_[x]); });
      holds = is_view == (graph_.values[id].storage != id);
      tensors_[id] = result;
    });
    if (!holds || index != node.results.size()) return node.aten();
  }
  return nullptr;
}

Interpreter::Tensors Interpreter::forward(const Tensors& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) tensors_[graph_.inputs[i]] = inputs[i];
  run(graph_.forward);
  return promised(graph_.outputs);
}

void Interpreter::check_outputs() const { check(graph_.outputs, "an output"); }

Interpreter::Tensors Interpreter::backward(const Tensors& tangents) {
  for (size_t i = 0; i < graph_.tangents.size(); ++i) {
    const ValueId id = graph_.tangents[i];
    if (id == kNoValue) continue;
    const Meta& meta = graph_.meta(id);
    if (stages_.needs_copy(geometry_of(tangents[i]), meta.under(bound_))) {
      copy(allocate(id), tangents[i]);
      ++tangents_copied_;
    } else {
      // Kernels choose a memory format by the strides of size-1 dimensions too.
      check(tangents[i], meta, "a tangent");
      tensors_[id] = view_of(tangents[i], meta.under(bound_), meta.dtype);
    }
  }
  run(graph_.backward);
  check(graph_.gradients, "a gradient");
  return promised(graph_.gradients);
}

void Interpreter::write_back_inputs() {
  for (const auto& [input, value] : graph_.mutations) {
    // A view may have been written to beyond the input's own elements.
    const Geometry both{{std::min(storage_size(tensors_[input]), storage_size(tensors_[value]))},
                        {1}};
    const DType dtype = graph_.meta(input).dtype;
    copy(view_of(tensors_[input], both, dtype), view_of(tensors_[value], both, dtype));
  }
}

void Interpreter::run(const Nodes& nodes) {
  for (const Node& node : nodes) {
    std::visit([&](const auto& op) { execute(op, node); }, node.op);
    if (!observer_ || only_selects(node)) continue;
    for (const ValueId id : node.results) {
      if (id != kNoValue && graph_.values[id].storage == id) observer_(tensors_[id]);
    }
  }
}

void Interpreter::execute(const AtenOp* op, const Node& node) {
  Stack results = call_aten(
      node, [&](ValueId id) { return tensors_[id]; }, &bound_);
  size_t index = 0;
  for_each_result(results, [&](at::Tensor& result) {
    const ValueId id = node.results.at(index++);
    if (id == kNoValue) return;
    check(result, graph_.meta(id), op->name);
    tensors_[id] = result;
  });
}

void Interpreter::execute(const PointwisePrim& prim, const Node& node) {
  const at::Tensor& out = allocate(node.results[0]);
  kernels::Pointwise call{prim.op, prim.precision, kernel_shape(out), kernel_view(out)};
  for (size_t i = 0; i < node.args.size(); ++i)
    call.operands.at(i) = operand_of(node.args[i], call.shape);
  kernels::run(kernel_device(device_), call);
}

void Interpreter::execute(const ReducePrim& prim, const Node& node) {
  const at::Tensor& out = allocate(node.results[0]);
  const at::Tensor& in = tensors_[node.args[0].value];
  check(in, graph_.meta(node.args[0]), "a reduction's operand");
  const kernels::Shape shape = kernel_shape(in);
  kernels::run(kernel_device(device_),
               kernels::Reduce{prim.reduction, prim.precision, shape, prim.reduced,
                               kernel_view(out), operand_view(in, shape)});
}

void Interpreter::execute(const ViewPrim& /*prim*/, const Node& node) {
  const Meta& meta = graph_.meta(node.results[0]);
  tensors_[node.results[0]] = view_of(tensors_[node.args[0].value], meta.under(bound_), meta.dtype);
}

void Interpreter::execute(const WritePrim& prim, const Node& node) {
  const at::Tensor& base = tensors_[node.args[0].value];
  const Meta& meta = graph_.meta(node.results[0]);
  const Geometry whole{{storage_size(base)}, {1}};
  const at::Tensor storage = make_empty(whole, meta.dtype, device_);
  copy(storage, view_of(base, whole, meta.dtype));
  copy(view_of(storage, prim.region.under(bound_), prim.region.dtype),
       tensors_[node.args[1].value]);
  tensors_[node.results[0]] = view_of(storage, meta.under(bound_), meta.dtype);
}

void Interpreter::execute(const ScanPrim& prim, const Node& node) {
  const at::Tensor& out = allocate(node.results[0]);
  const kernels::Shape shape = kernel_shape(out);
  kernels::run(kernel_device(device_),
               kernels::Scan{prim.reduction, prim.precision, shape, prim.dim, kernel_view(out),
                             operand_of(node.args[0], shape)});
}

void Interpreter::execute(const AssemblePrim& prim, const Node& node) {
  const at::Tensor& out = allocate(node.results[0]);
  for (size_t i = 0; i < node.args.size(); ++i) {
    assign(view_of(out, prim.regions[i].under(bound_), dtype_of(out)), node.args[i],
           exact_precision(dtype_of(out)));
  }
}

void Interpreter::execute(const GatherPrim& prim, const Node& node) {
  const at::Tensor& out = allocate(node.results[0]);
  const at::Tensor& source = tensors_[node.args[0].value];
  const kernels::Shape shape = kernel_shape(out);
  const int64_t step = bound_(prim.step);
  const int64_t bound = bound_(prim.bound);
  if (geometry_of(source).storage_size() + (bound - 1) * step > storage_size(source))
    throw PipelineError("ShapeMismatch", "a gather would reach beyond its operand's storage");
  kernels::run(kernel_device(device_),
               kernels::Gather{exact_precision(dtype_of(source)), shape, kernel_view(out),
                               operand_view(source, shape),
                               operand_view(tensors_[node.args[1].value], shape), step, bound});
}

void Interpreter::execute(const ScatterPrim& prim, const Node& node) {
  const at::Tensor& out = allocate(node.results[0]);
  const kernels::Shape whole = kernel_shape(out);
  assign(out, node.args[0], prim.precision);
  const at::Tensor& index = tensors_[node.args[1].value];
  const kernels::Shape shape = kernel_shape(index);
  for (int dim = 0; dim < shape.rank; ++dim) {
    if (dim != prim.dim && shape.sizes.at(dim) > whole.sizes.at(dim))
      throw PipelineError("ShapeMismatch", "a scatter would reach beyond its result");
  }
  kernels::run(kernel_device(device_),
               kernels::Scatter{prim.reduction, prim.precision, shape, prim.dim, kernel_view(out),
                                operand_view(index, shape), operand_of(node.args[2], shape),
                                whole.sizes.at(prim.dim)});
}

const at::Tensor& Interpreter::allocate(ValueId id) {
  return tensors_[id] = make_empty(graph_.meta(id).under(bound_), graph_.meta(id).dtype, device_);
}

void Interpreter::check(const at::Tensor& tensor, const Meta& recorded,
                        std::string_view what) const {
  check_against_record(geometry_of(tensor), dtype_of(tensor), recorded.under(bound_),
                       recorded.dtype, what);
}

void Interpreter::check(const std::vector<Promise>& promises, std::string_view what) const {
  for (const Promise& promise : promises) {
    if (promise.value != kNoValue) check(tensors_[promise.value], promise.meta, what);
  }
}

Interpreter::Tensors Interpreter::promised(const std::vector<Promise>& promises) const {
  Tensors results(promises.size());
  for (size_t i = 0; i < promises.size(); ++i) {
    if (promises[i].value != kNoValue) results[i] = tensors_[promises[i].value];
  }
  return results;
}

kernels::View Interpreter::operand_view(const at::Tensor& operand,
                                        const kernels::Shape& shape) const {
  const at::Tensor& read =
      stages_.read_as
          ? view_of(operand, stages_.read_as(geometry_of(operand), storage_size(operand)),
                    dtype_of(operand))
          : operand;
  const kernels::View own = kernel_view(read);
  kernels::View view{own.data, own.type};
  const int64_t added = shape.rank - operand.dim();
  for (int64_t dim = 0; dim < operand.dim(); ++dim) {
    if (operand.size(dim) == 1) continue;
    if (added + dim < 0 || operand.size(dim) != shape.sizes.at(added + dim)) {
      throw PipelineError("ShapeMismatch", "an operand does not broadcast to its result's record");
    }
    view.strides.at(added + dim) = own.strides.at(dim);
  }
  return view;
}

kernels::Operand Interpreter::operand_of(const Argument& arg, const kernels::Shape& shape) const {
  if (arg.kind == Argument::Kind::value) return {operand_view(tensors_[arg.value], shape)};
  const int64_t integer = bound_(arg.integer);
  const bool is_real = arg.kind == Argument::Kind::real;
  return {.real = is_real ? arg.real.under(bound_) : static_cast<double>(integer),
          .integer = integer};
}

void Interpreter::assign(const at::Tensor& to, const Argument& from,
                         kernels::Precision precision) const {
  const kernels::Shape shape = kernel_shape(to);
  kernels::run(
      kernel_device(device_),
      kernels::Pointwise{
          kernels::Op::copy, precision, shape, kernel_view(to), {operand_of(from, shape)}});
}

void Interpreter::copy(const at::Tensor& to, const at::Tensor& from) const {
  const kernels::Shape shape = kernel_shape(to);
  kernels::run(kernel_device(device_),
               kernels::Pointwise{kernels::Op::copy,
                                  exact_precision(dtype_of(from)),
                                  shape,
                                  kernel_view(to),
                                  {kernels::Operand{operand_view(from, shape)}}});
}

}  // namespace stridefuzz::tracer
