#include "engine/references.h"

#include <c10/core/DefaultDtype.h>
#include <c10/util/ScopeExit.h>

#include "eager/tensors.h"
#include "oracle/values.h"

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

// The exact run is eager's. The noise is measured in our own sound pipeline, where each term of a
// formula is a tensor; only its effect is used, so a wrong rule widens no tolerance.
void add_references(std::map<Site, Values>& values, const Occasion& occasion,
                    const Outcome& eager) {
  double amplitude = 0;
  for (const at::Tensor& value : eager.tensors.at(Role::value)) {
    if (value.defined()) amplitude = std::max(amplitude, epsilon_of(dtype_of(value)));
  }
  Occasion wide = occasion;
  wide.narrow_outputs = &eager.tensors.at(Role::output);
  const Program program = in_float64(occasion.program);
  const auto restore =
      c10::make_scope_exit([usual = c10::get_default_dtype()] { c10::set_default_dtype(usual); });
  c10::set_default_dtype(caffe2::TypeMeta::Make<double>());

  tracer::Compiled compiled(program, {}, occasion.device);
  const Outcome exact = run_eagerly(wide, program);
  std::vector<Outcome> runs{run_natively(wide, compiled)};
  for (uint64_t pattern = 1; pattern <= kNoisePatterns; ++pattern) {
    for (const int sign : {1, -1})
      runs.push_back(run_natively(wide, compiled, noise(sign * amplitude, pattern)));
  }
  if (exact.error ||
      std::ranges::any_of(runs, [](const Outcome& run) { return run.error.has_value(); }))
    return;

  for (auto& [site, entry] : values) {
    const std::vector<double> truth = numbers_at(exact, site, entry.eager.size());
    const std::vector<double> calm = numbers_at(runs[0], site, truth.size());
    for (const Outcome& run : runs) {
      std::vector<double>& reference =
          entry.references.emplace_back(numbers_at(run, site, truth.size()));
      for (size_t i = 0; i < std::min(truth.size(), reference.size()); ++i)
        reference[i] += truth[i] - calm[i];
    }
  }
}

}  // namespace stridefuzz
