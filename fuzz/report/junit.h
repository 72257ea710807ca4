#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "program/json.h"

namespace stridefuzz {

struct TestCase {
  enum class Outcome : uint8_t { passed, failure, error, skipped };

  std::string name;
  std::string status;  // Our own word for the outcome.
  Outcome outcome = Outcome::passed;
  std::string details;
  double seconds = 0;
};

// The elements that hold each one's details.
NLOHMANN_JSON_SERIALIZE_ENUM(TestCase::Outcome, {{TestCase::Outcome::passed, "system-out"},
                                                 {TestCase::Outcome::failure, "failure"},
                                                 {TestCase::Outcome::error, "error"},
                                                 {TestCase::Outcome::skipped, "skipped"}})

std::string to_junit(const std::string& suite_name, const std::vector<TestCase>& tests);

}  // namespace stridefuzz
