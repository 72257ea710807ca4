#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>

#include "program/program.h"

namespace stridefuzz {

// Which programs have reached which functions of the compiler, in a campaign's folder. It only aims
// a later run, so a line that cannot be read is passed over. A function is "FILE NAME".
class ReachedFunctions {
 public:
  explicit ReachedFunctions(const std::filesystem::path& folder);

  // The program has run a line or a branch of each that its worker had not run before.
  void add(const Program& program, const std::set<std::string>& functions);
  // The latest first, since those took the rarest ways.
  std::vector<Program> programs_for(const std::set<std::string>& functions) const;

 private:
  const std::filesystem::path file_;
  mutable std::mutex mutex_;
  std::vector<std::string> programs_;
  std::map<std::string, std::vector<size_t>> by_function_;
};

}  // namespace stridefuzz
