#pragma once

#include <string>
#include <vector>

#include "oracle/reduce/culprit.h"
#include "oracle/reduce/repair.h"

namespace stridefuzz {

// How a cause shows before minimising: a symptom, in a program with certain ingredients.
struct Pattern {
  std::string pipeline;  // This build may lack it.
  bool dynamic = false;
  std::string symptom;
  Ingredients essentials;

  bool operator==(const Pattern&) const = default;
};

// `minimised` is what has become of `seen`.
Pattern pattern_of(const Specimen& seen, const Specimen& minimised);

// One word. Reading it throws std::domain_error.
std::string to_text(const Pattern& pattern);
Pattern parse_pattern(const std::string& text);

// Takes a hit for a cause that minimising has settled before, so that it is not minimised again.
class Recogniser {
 public:
  void learn(const Pattern& pattern, const std::string& id);
  void forget(const std::string& id);

  std::vector<std::string> ids_for(const Specimen& specimen) const;
  std::vector<Pattern> patterns_of(const std::string& id) const;

  // The calls by which the program would show those causes again. A pipeline in `screened` has
  // seen the program itself, so nothing is guessed about it.
  Obstacles obstacles_in(const Program& program, const Target& target,
                         const std::vector<Target>& screened) const;

 private:
  std::vector<std::pair<Pattern, std::string>> known_;
};

}  // namespace stridefuzz
