#include "tracer/compiled.h"

#include "eager/tensors.h"

namespace stridefuzz::tracer {
namespace {

// Some operators write to an operand although their schemas do not say so.
std::vector<at::Tensor> copies_of(const std::vector<at::Tensor>& inputs) {
  std::vector<at::Tensor> copies;
  copies.reserve(inputs.size());
  for (const at::Tensor& input : inputs) copies.push_back(copy_with_storage(input));
  return copies;
}

}  // namespace

Compiled::Compiled(const Program& program, Stages stages, at::Device device, Listener listener)
    : program_(program),
      stages_(std::move(stages)),
      device_(device),
      listener_(std::move(listener)) {}

Interpreter Compiled::prepare(const std::vector<at::Tensor>& inputs,
                              Interpreter::Observer observer) {
  for (const Graph& graph : graphs_) {
    if (std::optional<Bound> bound = bind(graph, inputs)) {
      why_traced_anew_.clear();
      return {graph, *std::move(bound), stages_, device_, std::move(observer)};
    }
  }
  const Graph& graph = graphs_.emplace_back(compile(inputs));
  for (const Node& node : graph.undecomposed) {
    if (!follows_laws(graph, node)) ops_without_law_.insert(node.aten()->name);
  }
  std::optional<Bound> bound = Interpreter::bind(graph, inputs);
  if (!bound) {
    throw PipelineError("BrokenGuard", "a graph refuses the inputs that it was traced on");
  }
  return {graph, *std::move(bound), stages_, device_, std::move(observer)};
}

std::optional<Bound> Compiled::bind(const Graph& graph, const std::vector<at::Tensor>& inputs) {
  std::optional<Bound> bound = Interpreter::bind(graph, inputs, &why_traced_anew_);
  if (!bound) return std::nullopt;
  const AtenOp* op = Interpreter(graph, *bound, stages_, device_).check_records(copies_of(inputs));
  if (op == nullptr) return bound;
  why_traced_anew_ = op->name + " gives something else, which no rule or law foretold";
  return std::nullopt;
}

Graph Compiled::compile(const std::vector<at::Tensor>& inputs) const {
  Trace traced = trace(program_, copies_of(inputs), stages_.sees);
  Graph& graph = traced.joint;
  if (listener_) {
    listener_("pre-dispatch", {.shapes = graph.shapes,
                               .values = graph.values,
                               .inputs = graph.inputs,
                               .forward = traced.pre_dispatch,
                               .outputs = graph.outputs});
  }
  const auto done = [&](std::string_view pass) {
    if (listener_) listener_(pass, graph);
  };
  done("joint");
  stages_.functionalize(graph);
  cross_check_versions(graph);
  done("functionalized");
  graph.undecomposed = graph.forward;
  std::ranges::copy(graph.backward, std::back_inserter(graph.undecomposed));
  stages_.decompose(graph);
  prune(graph);
  done("decomposed");
  audit(graph);
  return std::move(graph);
}

}  // namespace stridefuzz::tracer
