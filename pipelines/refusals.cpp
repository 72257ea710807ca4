#include "pipelines/refusals.h"

namespace stridefuzz::refusals {
namespace {

constexpr const char* kGuardOnData = "GuardOnDataDependentSymNode";

Refusals operator+(Refusals some, const Refusals& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

// aten/src/ATen/FunctionalInverses.cpp, FunctionalStorageImpl.cpp and
// FunctionalizeFallbackKernel.cpp
Refusals of_functional_forms() {
  return {{"RuntimeError", "this is banned as the behavior is not well defined"},
          {"RuntimeError", "this behavior is banned in compile"},
          {"RuntimeError", "more than one element of the written-to tensor"},
          {"RuntimeError", "Found a custom (non-ATen) operator"}};
}

}  // namespace

// torch/_subclasses/fake_tensor.py and torch/fx/experimental/symbolic_shapes.py
Refusals of_fake_tensors() {
  return {{"DataDependentOutputException"},
          {"DynamicOutputShapeException"},
          {kGuardOnData},
          {"UnsupportedFakeTensorException"},
          {"UnsupportedOperatorException"},
          {"InterpretedKernel"},   // The worker's own, for a kernel under TRITON_INTERPRET=1.
          {"DataDependentSize"}};  // The worker's own, for a size that has no value to compare.
}

// tools/autograd/derivatives.yaml leaves these out. AOT Autograd differentiates the writes instead.
Refusals of_functionalization() {
  constexpr const char* kComplex =
      "does not support automatic differentiation for outputs with complex";
  return of_functional_forms() +
         Refusals{{"RuntimeError", "derivative for aten::copy is not implemented"},
                  {"NotImplementedError", kComplex},
                  {"RuntimeError", kComplex}};
}

// torch/_functorch/_aot_autograd/runtime_wrappers.py, _higher_order_ops/cond.py and _dynamo/exc.py
Refusals of_aot_autograd() {
  // Dynamo breaks its graph where it cannot guard on data, so what it lets through has to compile.
  Refusals of_fakes = of_fake_tensors();
  std::erase_if(of_fakes, [](const Refusal& x) { return x.type == kGuardOnData; });
  return of_fakes + of_functional_forms() +
         Refusals{{"AssertionError", "aot_autograd() does not yet handle"},
                  {"RuntimeError", "aot_autograd() does not yet handle"},
                  {"RuntimeError", "does not currently support double backward"},
                  {"RuntimeError", "we encountered a tensor subclass where we guessed its"},
                  {"RuntimeError", "strides of the two branches' output doesn't match"},
                  {"UncapturedHigherOrderOpError"}};
}

// torch/_functorch/aot_autograd.py. Where Dynamo traces for it, a graph break is "Unsupported".
Refusals of_export() {
  return of_aot_autograd() +
         Refusals{{"RuntimeError", "currently banned in the aot_export workflow"},
                  {"Unsupported"},
                  {kGuardOnData}};
}

}  // namespace stridefuzz::refusals
