#pragma once

#include <ATen/core/Tensor.h>

#include "tracer/stages.h"

namespace stridefuzz::tracer {

// One call of a graph. Every tensor is checked against the graph's record of it, and a difference
// is thrown as PipelineError.
class Interpreter {
 public:
  using Tensors = std::vector<at::Tensor>;
  // Sees each tensor that has a storage of its own and may be rounded, once it is computed.
  using Observer = std::function<void(const at::Tensor&)>;

  // Returns nothing if the inputs break a guard of the graph, or are not laid out as it records.
  static std::optional<Bound> bind(const Graph& graph, const Tensors& inputs,
                                   std::string* why_not = nullptr);

  Interpreter(const Graph& graph, Bound bound, const Stages& stages, at::Device device,
              Observer observer = {});

  // Runs every node in ATen, and throws where that breaks a size rule or a law. Returns the first
  // operator whose result is not as ATen was seen to give it, for which the graph does not hold.
  const AtenOp* check_records(const Tensors& inputs);

  Tensors forward(const Tensors& inputs);
  // Apart from forward(), since backward can still run after an output in the wrong layout.
  void check_outputs() const;
  // Takes a tensor for each output and gives one for each input; either may be undefined.
  Tensors backward(const Tensors& tangents);
  // Last of all, since backward may read what the inputs held.
  void write_back_inputs();

  int tangents_copied() const { return tangents_copied_; }

 private:
  bool is_recorded(const Geometry& actual, ValueId id, const AtenOp& op) const;
  void run(const Nodes& nodes);
  void execute(const AtenOp* op, const Node& node);
  void execute(const PointwisePrim& prim, const Node& node);
  void execute(const ReducePrim& prim, const Node& node);
  void execute(const ScanPrim& prim, const Node& node);
  void execute(const ViewPrim& prim, const Node& node);
  void execute(const WritePrim& prim, const Node& node);
  void execute(const AssemblePrim& prim, const Node& node);
  void execute(const GatherPrim& prim, const Node& node);
  void execute(const ScatterPrim& prim, const Node& node);

  const at::Tensor& allocate(ValueId id);
  void check(const at::Tensor& tensor, const Meta& recorded, std::string_view what) const;
  Tensors promised(const std::vector<Promise>& promises) const;
  void check(const std::vector<Promise>& promises, std::string_view what) const;
  kernels::View operand_view(const at::Tensor& operand, const kernels::Shape& shape) const;
  kernels::Operand operand_of(const Argument& arg, const kernels::Shape& shape) const;
  void assign(const at::Tensor& to, const Argument& from, kernels::Precision precision) const;
  void copy(const at::Tensor& to, const at::Tensor& from) const;

  const Graph& graph_;
  const Bound bound_;
  const Stages& stages_;
  const at::Device device_;
  const Observer observer_;
  Tensors tensors_;  // By ValueId.
  int tangents_copied_ = 0;
};

}  // namespace stridefuzz::tracer
