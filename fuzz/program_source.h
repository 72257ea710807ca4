#pragma once

#include <memory>
#include <optional>

#include "fuzz/settings.h"
#include "program/program.h"

namespace stridefuzz {

class Worker;

// Generates programs in a worker, since generating runs operators and those can crash.
class ProgramSource {
 public:
  explicit ProgramSource(const RunSettings& settings);
  ~ProgramSource();

  // If eager dies on the way, this is the program up to the fatal call. Returns nothing if the
  // worker was lost for another reason.
  std::optional<Program> program(uint64_t index);

 private:
  const RunSettings& settings_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace stridefuzz
