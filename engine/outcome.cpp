#include "engine/outcome.h"

#include "eager/libtorch.h"
#include "eager/run.h"
#include "eager/tensors.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr uint64_t kSeedsPerInvocation = 4096;

at::Tensor widened_if_wanted(const at::Tensor& tensor, const Invocation& invocation) {
  const bool widens =
      invocation.narrow_outputs != nullptr && tensor.defined() && tensor.is_floating_point();
  return widens ? copy_with_storage(tensor, DType::float64) : tensor;
}

Tensors make_inputs(const Invocation& invocation, Tensors& buffers) {
  Tensors inputs;
  for (const Input& input : invocation.program.inputs) {
    const GuardedTensor made =
        make_input(input, invocation.program.bindings[invocation.binding], invocation.device,
                   invocation.seed * kSeedsPerInvocation + inputs.size());
    inputs.push_back(widened_if_wanted(made.tensor, invocation));
    buffers.push_back(made.buffer);
  }
  return inputs;
}

Tensors tangents_for(const Invocation& invocation, const Tensors& outputs) {
  const Tensors& like = invocation.narrow_outputs != nullptr ? *invocation.narrow_outputs : outputs;
  Tensors tangents = make_tangents(invocation.program, like, invocation.seed * kSeedsPerInvocation);
  for (at::Tensor& tangent : tangents) tangent = widened_if_wanted(tangent, invocation);
  return tangents;
}

void settle_open_zeros(const Call& call, const Tensors& results, double sign) {
  if (!has_trait(call.op, OpTrait::picks_either_zero)) return;
  for (const at::Tensor& result : results) {
    // Autograd is not to see this write.
    if (result.defined() && result.is_floating_point())
      result.variable_data().masked_fill_(result.eq(0), std::copysign(0.0, sign));
  }
}

// Runs `body`, which keeps `at` up to date, and turns what it throws into the outcome's error.
template <typename Body>
Outcome guarded(const Body& body) {
  Outcome outcome;
  Error at;
  const auto fail = [&](std::string type, std::string message) {
    outcome.error = {std::move(type), std::move(message), at.phase, at.call};
  };
  const int64_t limits_met = mock_limits_met();
  try {
    body(outcome, at);
  } catch (const tracer::PipelineError& error) {
    fail(error.type(), error.what());
  } catch (const c10::Error& error) {
    fail("RuntimeError", error.what_without_backtrace());
  } catch (const std::exception& error) {
    fail("RuntimeError", error.what());
  }
  if (mock_limits_met() > limits_met) fail(kBeyondMock, "in the engine");
  return outcome;
}

}  // namespace

Outcome run_eagerly(const Invocation& invocation, const Program& program, bool every_node) {
  return guarded([&](Outcome& outcome, Error& at) {
    const Tensors inputs = make_inputs(invocation, outcome.buffers);
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i].set_requires_grad(program.inputs[i].requires_grad);
    }
    Tensors values = inputs;
    at.call = 0;
    const Tensors outputs = run_forward(program, inputs, [&](const Tensors& results) {
      if (invocation.sign_of_open_zeros != 0)
        settle_open_zeros(program.calls.at(*at.call), results, invocation.sign_of_open_zeros);
      if (every_node) values.insert(values.end(), results.begin(), results.end());
      ++*at.call;
    });
    outcome.tensors = {{Role::value, values}, {Role::input, inputs}, {Role::output, outputs}};
    if (!program.has_backward()) return;
    at = {.phase = Phase::backward};
    outcome.tensors[Role::gradient] =
        run_backward(outputs, tangents_for(invocation, outputs), values);
    // Autograd makes zeros that have no storage, which our kernels could not read.
    for (at::Tensor& gradient : outcome.tensors[Role::gradient]) {
      if (gradient.defined() && gradient._is_zerotensor()) gradient = gradient.clone();
    }
  });
}

Outcome run_natively(const Invocation& invocation, tracer::Compiled& compiled,
                     const tracer::Interpreter::Observer& observer) {
  return guarded([&](Outcome& outcome, Error& at) {
    const Tensors inputs = make_inputs(invocation, outcome.buffers);
    tracer::Interpreter interpreter = compiled.prepare(inputs, observer);
    if (observer) std::ranges::for_each(inputs, observer);
    const Tensors outputs = interpreter.forward(inputs);
    try {
      interpreter.check_outputs();
    } catch (const tracer::PipelineError& error) {
      if (error.type() != "StrideMismatch" && error.type() != "OffsetMismatch") throw;
      outcome.survived = {error.type(), error.what()};
    }
    if (invocation.program.has_backward()) {
      at.phase = Phase::backward;
      outcome.tensors[Role::gradient] = interpreter.backward(tangents_for(invocation, outputs));
    }
    interpreter.write_back_inputs();
    outcome.tensors[Role::input] = inputs;
    outcome.tensors[Role::output] = outputs;
  });
}

}  // namespace stridefuzz
