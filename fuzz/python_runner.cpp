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
  for (const Target& target : setup_.targets) {
    if (target.dynamic) continue;
    const Report report = run(parse_program(kPlantedProgram), target);
    std::string obstacle = report.death ? report.death->detail : "it agreed with eager";
    if (!report.runs.empty()) {
      const Run& only = report.runs[0];
      const std::optional<Error>& error = only.invalid ? only.invalid : only.error;
      if (!error && !find_mismatches(only, target).empty()) continue;
      if (error) obstacle = first_line(*error);
    }
    throw EnvironmentError(
        fmt::format("{} did not show a planted mismatch ({}), so it would find nothing",
                    target.label(), obstacle));
  }
}

bool PythonRunner::confirms(const std::filesystem::path& repro) {
  const auto deadline = Clock::now() + setup_.limits.timeout + std::chrono::minutes(2);
  Process script({setup_.python, python_launcher(), "repro", repro.string()});
  bool says_so = false;
  while (!script.output_ended() && Clock::now() < deadline) {
    says_so = script.read_line(std::chrono::milliseconds(100)) == kReproVerdict || says_so;
  }
  return says_so && script.finish() == "exit code 1";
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
  const auto answer = worker_->ask(std::move(request));
  if (const auto* death = std::get_if<Death>(&answer)) return {.death = *death};
  Report report;
  for (const Worker::Json& run : std::get<Worker::Json>(answer))
    report.runs.push_back(read_run(run));
  return report;
}

}  // namespace stridefuzz
