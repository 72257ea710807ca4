#pragma once

#include <string>
#include <vector>

#include "oracle/reduce/exclude.h"
#include "oracle/reduce/pattern.h"

namespace stridefuzz {

// Takes a hit for a cause that minimising has settled before, so that it is not minimised again.
class Recogniser {
 public:
  void learn(const Pattern& pattern, const std::string& id);
  void forget(const std::string& id);

  std::vector<std::string> ids_for(const Hit& hit) const;
  std::vector<Pattern> patterns_of(const std::string& id) const;

  // The calls by which the program would show those causes again. A pipeline in `screened` has
  // seen the program itself, so nothing is guessed about it.
  Exclusions exclusions_in(const Program& program, const Target& target,
                           const std::vector<Target>& screened) const;

 private:
  std::vector<std::pair<Pattern, std::string>> known_;
};

}  // namespace stridefuzz
