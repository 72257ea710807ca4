#include "fuzz/program_source.h"

#include "fuzz/paths.h"
#include "fuzz/worker.h"
#include "program/text.h"

namespace stridefuzz {

ProgramSource::ProgramSource(const RunSettings& settings)
    : settings_(settings),
      worker_(std::make_unique<Worker>(Command{engine_binary()}, settings.setup.limits)) {}

ProgramSource::~ProgramSource() = default;

std::optional<Program> ProgramSource::program(uint64_t index) {
  // Generating is repeatable, so only a second attempt pays for a journal of its steps.
  for (const bool journal : {false, true}) {
    const auto answer = worker_->ask(
        {{"seed", settings_.seed}, {"index", index}, {"ops", settings_.ops}, {"journal", journal}});
    if (const auto* text = std::get_if<Worker::Json>(&answer)) {
      return parse_program(text->get<std::string>(), "<generator>");
    }
  }
  if (!worker_->progress().contains("program")) return std::nullopt;
  return parse_program(worker_->progress().at("program").get<std::string>(), "<generator>");
}

}  // namespace stridefuzz
