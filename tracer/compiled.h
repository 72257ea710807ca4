#pragma once

#include <set>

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

  // Why no earlier graph served the latest inputs. Empty if one did, or if there was none.
  const std::string& why_traced_anew() const { return why_traced_anew_; }
  // The operators in its graphs that took a layout from ATen.
  const std::set<std::string>& ops_without_law() const { return ops_without_law_; }

 private:
  std::optional<Bound> bind(const Graph& graph, const std::vector<at::Tensor>& inputs);
  Graph compile(const std::vector<at::Tensor>& inputs) const;

  const Program& program_;
  const Stages stages_;
  const at::Device device_;
  const Listener listener_;
  std::deque<Graph> graphs_;
  std::string why_traced_anew_;
  std::set<std::string> ops_without_law_;
};

}  // namespace stridefuzz::tracer
