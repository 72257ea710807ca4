#include "engine/outcome.h"

#include <c10/core/DefaultDtype.h>
#include <c10/util/ScopeExit.h>

#include "eager/tensors.h"
#include "oracle/compare/values.h"

namespace stridefuzz {
namespace {

constexpr uint64_t kNoisePatterns = 3;  // Each with both signs, so that a tie falls both ways.

Program in_float64(Program program) {
  for (Input& input : program.inputs) {
    if (is_floating(input.dtype)) input.dtype = DType::float64;
  }
  for (Call& call : program.calls) {
    for_each_arg(call.args, [](Arg& arg) {
      const auto dtype = arg.kind == Arg::Kind::constant ? dtype_named(arg.text) : std::nullopt;
      if (dtype && is_floating(*dtype)) arg = DType::float64;
    });
  }
  return program;
}

// Moves every element of every tensor by about one rounding error.
tracer::Interpreter::Observer noise(double amplitude, uint64_t seed) {
  return [amplitude, next = seed << 32](const at::Tensor& tensor) mutable {
    if (tensor.scalar_type() != at::kDouble) return;
    const Geometry whole{{storage_size(tensor)}, {1}};
    view_of(tensor, whole, DType::float64)
        .mul_(make_random(whole, DType::float64, tensor.device(), next++).mul_(amplitude).add_(1));
  };
}

std::vector<double> numbers_at(const Outcome& outcome, Site site, size_t count) {
  const at::Tensor& tensor = outcome.tensors.at(site.role).at(site.index);
  return tensor.defined() ? numbers_of(tensor) : std::vector<double>(count);
}

}  // namespace

std::vector<double> numbers_of(const at::Tensor& tensor) {
  const at::Tensor flat = tensor.detach().to(at::kCPU, at::kDouble).contiguous();
  return {flat.const_data_ptr<double>(), flat.const_data_ptr<double>() + flat.numel()};
}

bool has_wrong_value(const Run& run) {
  return std::ranges::any_of(run.values, [&](const auto& entry) {
    const auto& [site, values] = entry;
    return find_wrong_element(values, run.eager.at(site.role)[site.index]->dtype).has_value();
  });
}

// The exact run is eager's. The noise is measured in our own sound pipeline, where each term of a
// formula is a tensor; only its effect is used, so a wrong rule widens no tolerance.
void add_references(Run& run, const Invocation& invocation, const Outcome& eager) {
  double amplitude = 0;
  for (const at::Tensor& value : eager.tensors.at(Role::value)) {
    if (value.defined()) amplitude = std::max(amplitude, epsilon_of(dtype_of(value)));
  }
  Invocation wide = invocation;
  wide.narrow_outputs = &eager.tensors.at(Role::output);
  const Program program = in_float64(invocation.program);
  const auto restore =
      c10::make_scope_exit([usual = c10::get_default_dtype()] { c10::set_default_dtype(usual); });
  c10::set_default_dtype(caffe2::TypeMeta::Make<double>());

  const Outcome exact = run_eagerly(wide, program);
  if (exact.error) return;
  for (auto& [site, entry] : run.values) {
    entry.references = {numbers_at(exact, site, entry.eager.size())};
  }
  // Each further reference can only widen a tolerance, and eager's own error is often enough.
  if (!has_wrong_value(run)) return;

  const bool tests_computed_floats =
      program.calls.size() > 1 &&
      std::ranges::any_of(program.inputs, [](const Input& x) { return is_floating(x.dtype); });
  tracer::Compiled compiled(program, {}, invocation.device);
  const Outcome calm = run_natively(wide, compiled);
  for (uint64_t i = 0; i < 2 * kNoisePatterns && has_wrong_value(run); ++i) {
    const Outcome noisy =
        run_natively(wide, compiled, noise(i % 2 == 0 ? amplitude : -amplitude, 1 + i / 2));
    for (auto& [site, entry] : run.values) {
      if (calm.error || noisy.error) {
        entry.references.clear();
        continue;
      }
      std::vector<double> moved = entry.references[0];
      const std::vector<double> before = numbers_at(calm, site, moved.size());
      const std::vector<double> after = numbers_at(noisy, site, moved.size());
      for (size_t k = 0; k < moved.size(); ++k) moved[k] += after.at(k) - before.at(k);
      entry.references.push_back(std::move(moved));
      // Terms that cancel leave an exact zero in one formula and a residue in another, and noise
      // always leaves a residue. So a test for zero has no right answer where formulas disagree.
      if (tests_computed_floats && run.eager.at(site.role)[site.index]->dtype == "bool") {
        entry.references.push_back(before);
      }
    }
  }
}

}  // namespace stridefuzz
