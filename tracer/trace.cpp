#include "tracer/trace.h"

#include <torch/csrc/autograd/function.h>
#include <torch/library.h>

#include "eager/dispatch.h"
#include "eager/run.h"
#include "eager/tensors.h"
#include "tracer/boxing.h"
#include "tracer/shapes/inputs.h"
#include "tracer/traced_tensor.h"

namespace stridefuzz::tracer {
namespace {

// Both keys are switched on for the thread, not carried by tensors, so that a call with no tensor
// operand is seen too. The lower one is functorch's, which this process does not otherwise use.
// Fake is LibTorch's own from 2.16 on, and Python would make composite operators take other paths
// than they do in eager.
constexpr c10::DispatchKey kAboveAutograd = c10::DispatchKey::TESTING_ONLY_GenericMode;
constexpr c10::DispatchKey kBelowAutograd = c10::DispatchKey::FuncTorchDynamicLayerBackMode;

class Tracer {
 public:
  Tracer(Trace& trace, const Filter& sees) : trace_(trace), graph_(trace.joint), sees_(sees) {
    [[maybe_unused]] static const torch::Library kKernels = register_kernels();
    current = this;
    graph_.shapes->asker = [this] {
      const auto derivative = torch::autograd::get_current_node();
      return derivative ? derivative->name() : call_ != nullptr ? call_->name : "the tracer";
    };
  }
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer() {
    current = nullptr;
    graph_.shapes->asker = [] { return "a pass"; };
  }

  void run(const Program& program, const Tensors& examples) {
    graph_.is_on_cuda = std::ranges::any_of(examples, &at::Tensor::is_cuda);
    const Tensors inputs = add_inputs(program, examples);
    const c10::impl::IncludeDispatchKeyGuard below(kBelowAutograd);
    Tensors outputs;
    {
      const c10::impl::IncludeDispatchKeyGuard above(kAboveAutograd);
      outputs = run_forward(program, inputs);
    }
    for (const at::Tensor& output : outputs) graph_.outputs.push_back(promise_of(output));
    if (!program.has_backward()) return;

    nodes_ = &graph_.backward;
    call_ = nullptr;
    Tensors tangents(outputs.size());
    graph_.tangents.assign(outputs.size(), kNoValue);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!program.outputs[i].tangent) continue;
      graph_.tangents[i] = add_tangent(graph_.outputs[i].value);
      tangents[i] = make_traced(graph_, graph_.tangents[i]);
    }
    for (const at::Tensor& gradient : run_backward(outputs, tangents, inputs)) {
      graph_.gradients.push_back(promise_of(gradient));
    }
  }

 private:
  // Not thread-local: autograd runs a CUDA backward on a thread of its own.
  static inline Tracer* current = nullptr;

  static void on_call_above(const c10::OperatorHandle& op, Stack* stack) {
    current->record_above(op, *stack);
  }
  static void on_call_below(const c10::OperatorHandle& op, Stack* stack) {
    current->record_below(op, *stack);
  }

  static torch::Library register_kernels() {
    static torch::Library fallback(torch::Library::IMPL, "_", kAboveAutograd, __FILE__, __LINE__);
    fallback.fallback(torch::CppFunction::makeFromBoxedFunction<&on_call_above>());
    // The lower key has a fallback already, which only a kernel for each operator overrides.
    torch::Library kernels(torch::Library::IMPL, "aten", kBelowAutograd, __FILE__, __LINE__);
    for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
      if (!name.name.starts_with("aten::")) continue;
      kernels.impl(c10::toString(name).c_str(),
                   torch::CppFunction::makeFromBoxedFunction<&on_call_below>());
    }
    return kernels;
  }

  Tensors add_inputs(const Program& program, const Tensors& examples) {
    std::vector<Geometry> geometries;
    for (const at::Tensor& example : examples) geometries.push_back(geometry_of(example));
    Tensors inputs;
    for (const Meta& meta : symbolic_inputs(*graph_.shapes, program, geometries)) {
      const bool requires_grad = program.inputs[inputs.size()].requires_grad;
      graph_.inputs.push_back(add_value(meta, examples[inputs.size()]));
      inputs.push_back(make_traced(graph_, graph_.inputs.back()).set_requires_grad(requires_grad));
    }
    return inputs;
  }

  // A tangent is likeliest to be laid out like its output.
  ValueId add_tangent(ValueId output) {
    const ShapeEnv::Oblivious since_any_layout_will_do(*graph_.shapes);
    const Meta& like = graph_.meta(output);
    const Meta meta = is_dense(like) ? Meta{like.dtype, like.sizes, like.strides}
                                     : contiguous(like.dtype, like.sizes);
    const c10::impl::ExcludeDispatchKeyGuard untraced(kBelowAutograd);
    return add_value(
        meta, make_random(meta.hint(), meta.dtype, graph_.values[output].example->device(), 0));
  }

  ValueId add_value(const Meta& meta, const at::Tensor& example) {
    const ValueId id = graph_.add_value(meta);
    graph_.values[id].example = std::make_shared<at::Tensor>(example);
    return id;
  }

  ValueId id_of(const at::Tensor& tensor) {
    if (const ValueId id = traced_id(tensor); id != kNoValue) return id;
    const Meta meta{dtype_of(tensor),
                    {tensor.sizes().begin(), tensor.sizes().end()},
                    {tensor.strides().begin(), tensor.strides().end()},
                    tensor.storage_offset()};
    return graph_.constants.emplace_back(add_value(meta, tensor));
  }

  Promise promise_of(const at::Tensor& tensor) {
    if (!tensor.defined()) return {};
    const ValueId id = id_of(tensor);
    return {id, graph_.meta(id)};
  }

  Arguments arguments_of(const c10::OperatorHandle& op, const Stack& stack) {
    Arguments args;
    args.reserve(op.schema().arguments().size());
    for (const c10::IValue& boxed : torch::jit::last(stack, op.schema().arguments().size())) {
      args.push_back(argument_of(boxed, [&](const at::Tensor& tensor) { return id_of(tensor); }));
    }
    return args;
  }

  void record_above(const c10::OperatorHandle& op, Stack& stack) {
    const c10::impl::ExcludeDispatchKeyGuard inside(kAboveAutograd);
    Node node{&aten_op(op), arguments_of(op, stack)};
    call_ = node.aten();
    const Stack operands = stack;
    const size_t recorded = nodes_->size();
    const size_t constants = graph_.constants.size();
    // Some composite operators read data or resize a result, which a traced tensor does not allow.
    // One that needs no gradient can be recorded whole instead.
    const auto record_whole = [&](const char* refusal) {
      const auto needs_gradient = [](const c10::IValue& x) {
        return x.isTensor() && x.toTensor().requires_grad();
      };
      if (std::ranges::any_of(operands, needs_gradient)) {
        throw PipelineError("Unsupported", refusal);
      }
      nodes_->erase(nodes_->begin() + static_cast<ptrdiff_t>(recorded), nodes_->end());
      graph_.constants.resize(constants);
      stack = operands;
      record_below(op, stack);
    };
    try {
      lower(op, stack);
    } catch (const c10::Error& error) {
      record_whole(error.what_without_backtrace());
    } catch (const PipelineError& error) {
      if (error.type() != "Unsupported") throw;
      record_whole(error.what());
    }
    for_each_result(
        stack, [&](at::Tensor& y) { node.results.push_back(y.defined() ? id_of(y) : kNoValue); });
    trace_.pre_dispatch.push_back(std::move(node));
  }

  void record_below(const c10::OperatorHandle& handle, Stack& stack) {
    const AtenOp& op = aten_op(handle);
    if (op.writes_to_others) throw PipelineError("Unsupported", op.name + " has out= arguments");
    Arguments args = arguments_of(handle, stack);
    bool has_tensor = false;
    for_each_value(args, [&](ValueId) { has_tensor = true; });
    if (!has_tensor && !sees_(op)) {
      torch::jit::drop(stack, args.size());
      for (c10::IValue& result : call_aten({&op, args}, {})) {
        stack.push_back(std::move(result));
      }
      return;
    }
    const c10::IValue self = args.empty() ? c10::IValue() : stack[stack.size() - args.size()];
    torch::jit::drop(stack, args.size());
    if (op.changes_layout_of_self) {
      if (std::ranges::count(graph_.inputs, args[0].value) > 0) {
        throw PipelineError("Unsupported", op.name + " changes an input's layout");
      }
      retarget(self.toTensor(),
               emit(graph_, *nodes_, functional_form(op), std::move(args)).results[0]);
      stack.push_back(self);
      return;
    }
    Stack results = emit_and_return(graph_, *nodes_, with_storage(op), std::move(args));
    auto id = nodes_->back().results.begin();
    // Some kernels hand an empty operand back, and with it goes its place in autograd's graph.
    const auto is_self = [&](const at::Tensor& result) {
      const ValueId own = self.isTensor() ? traced_id(self.toTensor()) : kNoValue;
      return own != kNoValue && !handle.schema().hasAnyAliasInfo() &&
             result.is_same(*graph_.values[own].example);
    };
    for_each_result(results, [&](at::Tensor& result) {
      if (result.defined())
        result = *id == kNoValue || is_self(result) ? self.toTensor() : make_traced(graph_, *id);
      ++id;
    });
    std::ranges::move(results, std::back_inserter(stack));
  }

  // Autograd makes zeros that have no storage, which our kernels could not read.
  static const AtenOp& with_storage(const AtenOp& op) {
    return op.name == "aten._efficientzerotensor.default" ? aten_op(find_op("aten.zeros.default"))
                                                          : op;
  }

  Trace& trace_;
  Graph& graph_;
  const Filter& sees_;
  Nodes* nodes_ = &graph_.forward;
  const AtenOp* call_ = nullptr;  // The program's latest.
};

}  // namespace

Trace trace(const Program& program, const std::vector<at::Tensor>& examples, const Filter& sees) {
  Trace result;
  Tracer(result, sees).run(program, examples);
  return result;
}

}  // namespace stridefuzz::tracer
