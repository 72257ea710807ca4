#include "tracer/compiled.h"

#include "eager/tensors.h"

namespace stridefuzz::tracer {

Compiled::Compiled(const Program& program, Stages stages, at::Device device, Listener listener)
    : program_(program),
      stages_(std::move(stages)),
      device_(device),
      listener_(std::move(listener)) {}

Interpreter Compiled::prepare(const std::vector<at::Tensor>& inputs,
                              Interpreter::Observer observer) {
  for (const Graph& graph : graphs_) {
    if (graph.depends_on_data) continue;
    if (std::optional<Bound> bound = Interpreter::bind(graph, inputs)) {
      return {graph, *std::move(bound), stages_, device_, std::move(observer)};
    }
  }
  const Graph& graph = graphs_.emplace_back(compile(inputs));
  std::optional<Bound> bound = Interpreter::bind(graph, inputs);
  if (!bound) {
    throw PipelineError("BrokenGuard", "a graph refuses the inputs that it was traced on");
  }
  return {graph, *std::move(bound), stages_, device_, std::move(observer)};
}

Graph Compiled::compile(const std::vector<at::Tensor>& inputs) const {
  std::vector<at::Tensor> examples;
  examples.reserve(inputs.size());
  for (const at::Tensor& input : inputs) examples.push_back(copy_with_storage(input));
  Trace traced = trace(program_, examples, stages_.sees);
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
  stages_.decompose(graph);
  prune(graph);
  done("decomposed");
  audit(graph);
  return std::move(graph);
}

}  // namespace stridefuzz::tracer
