#pragma once

#include "tracer/interpret.h"

namespace stridefuzz::tracer {

// The native pipeline for one program: a graph is traced for inputs that no earlier graph accepts.
class Compiled {
 public:
  // Is shown each pass's name and the graph after it.
  using Listener = std::function<void(std::string_view, const Graph&)>;

  // The program must outlive this.
  Compiled(const Program& program, Stages stages, at::Device device, Listener listener = {});

  // An interpreter that is ready for these inputs, none of which may require grad.
  Interpreter prepare(const std::vector<at::Tensor>& inputs, Interpreter::Observer observer = {});

 private:
  Graph compile(const std::vector<at::Tensor>& inputs) const;

  const Program& program_;
  const Stages stages_;
  const at::Device device_;
  const Listener listener_;
  std::deque<Graph> graphs_;
};

}  // namespace stridefuzz::tracer
