#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stridefuzz {

struct TestCase {
  enum class Outcome : uint8_t { passed, failure, error, skipped };

  std::string name;
  std::string status;  // Our own word for the outcome.
  Outcome outcome = Outcome::passed;
  std::string details;
};

std::string to_junit(const std::string& suite_name, const std::vector<TestCase>& tests);

}  // namespace stridefuzz
