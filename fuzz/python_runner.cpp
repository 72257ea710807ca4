#include "fuzz/python_runner.h"

#include <fmt/format.h>

#include "fuzz/errors.h"
#include "fuzz/paths.h"
#include "fuzz/wire.h"
#include "fuzz/worker.h"
#include "oracle/mismatch.h"
#include "program/python.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// Eager's `y` is contiguous and the prediction is not, so a traced contiguous() makes a copy.
constexpr std::string_view kPlantedProgram = R"(stridefuzz program 1
input x: float32[2, 3] order=[1, 0]
y = stridefuzz.planted.default(x)
z = aten.contiguous.default(y)
output y
output z
)";

constexpr std::string_view kMisreadProgram = R"(stridefuzz program 1
input x: float32[2, 3] order=[1, 0]
y = stridefuzz.misread.default(x)
output y
)";

}  // namespace

PythonRunner::PythonRunner(Setup setup)
    : setup_(std::move(setup)),
      worker_(std::make_unique<Worker>(
          Command{setup_.python, python_launcher(), "worker", setup_.device}, setup_.limits)) {}

PythonRunner::~PythonRunner() = default;

Environment PythonRunner::environment() {
  const Worker::Json& greeting = worker_->greeting();
  const std::string version = greeting.at("torch");
  const bool has_cuda = greeting.at("cuda");
  if (setup_.device == "cuda" && !has_cuda) {
    throw EnvironmentError(
        fmt::format("--device cuda: PyTorch {} in {} sees no CUDA device", version, setup_.python));
  }
  return {version, has_cuda ? "cuda" : "cpu", setup_.limits.timeout, setup_.limits.memory_mb};
}

void PythonRunner::prove_sight() {
  environment();
  for (const Pipeline& pipeline : pipelines()) {
    const Target target{&pipeline};
    if (target.is("native") ||
        std::ranges::count(setup_.targets, &pipeline, &Target::pipeline) == 0)
      continue;
    const Program planted =
        parse_program(target.is("relayout") ? kMisreadProgram : kPlantedProgram);
    if (const auto why = why_blind(run(planted, target), target)) throw EnvironmentError(*why);
  }
}

Report PythonRunner::run(const Program& program, const Target& target) {
  return ask(program, target, std::nullopt);
}

Report PythonRunner::run_steps(const Program& program, const Target& target, size_t binding) {
  return ask(program, target, binding);
}

Report PythonRunner::ask(const Program& program, const Target& target,
                         std::optional<size_t> steps_of_binding) {
  Worker::Json request{{"source", to_python(program, environment().device)},
                       {"pipeline", target.pipeline->name},
                       {"dynamic", target.dynamic},
                       {"negligible", kNegligible}};
  if (steps_of_binding) request["steps_of_binding"] = *steps_of_binding;
  return read_report(worker_->ask(std::move(request)));
}

}  // namespace stridefuzz
