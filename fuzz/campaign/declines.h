#pragma once

#include <mutex>

#include "oracle/blame/judge.h"

namespace stridefuzz {

// Which calls a backend or an exporter declines, by operator and dtypes. Each that is known spares
// a compile that would compare nothing.
class Declines {
 public:
  // The call for which the target has refused the program, by trying each alone. Nothing if it
  // takes them all. `eager` is the verdict's.
  std::optional<size_t> find(Runner& runner, const Program& program,
                             const std::vector<FactsByRole>& eager, const Target& target);

  // The target has run the program.
  void accept(const Program& program, const FactsByRole& eager, const Target& target);

  // Those of the program's calls that are to be left out. Now and then one goes through, since it
  // may have been declined for an argument.
  std::set<size_t> expected_in(const Program& program, const FactsByRole& eager,
                               const Target& target);

 private:
  std::mutex mutex_;
  std::set<std::string> accepted_;
  std::map<std::string, uint64_t> declined_;  // With how often each has been met since.
};

}  // namespace stridefuzz
