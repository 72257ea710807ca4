#include "eager/run.h"

#include <torch/csrc/autograd/autograd.h>

#include "eager/tensors.h"

namespace stridefuzz {

Tensors run_forward(const Program& program, const Tensors& inputs,
                    const std::function<void(const Tensors&)>& after_call) {
  Scope scope;
  for (size_t i = 0; i < inputs.size(); ++i) scope[program.inputs[i].name] = inputs[i];
  for (const Call& call : program.calls) {
    Tensors results = dispatch(call, scope);
    // One name for a tuple, as in Python. Only its first part can be used here.
    if (!call.unpacks) results.resize(1);
    TORCH_CHECK(results.size() == call.results.size(), call.op, " has ", results.size(),
                " results");
    for (size_t i = 0; i < results.size(); ++i) scope[call.results[i]] = results[i];
    if (after_call) after_call(results);
  }
  Tensors outputs;
  for (const Output& output : program.outputs) outputs.push_back(scope.at(output.name));
  return outputs;
}

Tensors make_tangents(const Program& program, const Tensors& outputs, uint64_t seed) {
  Tensors tangents(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<Arrangement>& layout = program.outputs[i].tangent;
    if (!layout) continue;
    TORCH_CHECK(layout->is_contiguous() || std::cmp_equal(layout->rank(), outputs[i].dim()),
                "the tangent's layout does not fit ", program.outputs[i].name);
    tangents[i] = make_random(geometry_of(outputs[i].sizes().vec(), *layout), dtype_of(outputs[i]),
                              outputs[i].device(), ~(seed + i));
  }
  return tangents;
}

Tensors run_backward(const Tensors& outputs, const Tensors& tangents, const Tensors& sources) {
  const auto is_wanted = [](const at::Tensor& x) { return x.defined() && x.requires_grad(); };
  Tensors roots;
  Tensors seeds;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!tangents[i].defined()) continue;
    roots.push_back(outputs[i]);
    seeds.push_back(tangents[i]);
  }
  Tensors wanted;
  std::ranges::copy_if(sources, std::back_inserter(wanted), is_wanted);
  const Tensors found = torch::autograd::grad(roots, wanted, seeds, /*retain_graph=*/false,
                                              /*create_graph=*/false, /*allow_unused=*/true);
  Tensors gradients(sources.size());
  for (size_t i = 0, next = 0; i < sources.size(); ++i) {
    if (is_wanted(sources[i])) gradients[i] = found[next++];
  }
  return gradients;
}

}  // namespace stridefuzz
