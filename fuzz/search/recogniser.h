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
  void learn(const OperandCondition& condition, const std::string& id);
  void forget(const std::string& id);

  std::vector<std::string> ids_for(const Hit& hit) const;
  std::vector<Pattern> patterns_of(const std::string& id) const;
  std::vector<OperandCondition> conditions_of(const std::string& id) const;
  // Those of any cause that minimising the hit could stray into, by lowering its rank.
  std::vector<OperandCondition> conditions_below(const Hit& hit) const;

  // By cause, the calls by which the program would show it again. A pipeline in `screened` has
  // seen the program itself, so nothing is guessed about it.
  std::map<std::string, std::set<size_t>> suspect_calls(const Program& program,
                                                        const FactsByRole& eager,
                                                        const Target& target,
                                                        const std::vector<Target>& screened) const;

 private:
  std::vector<std::pair<Pattern, std::string>> known_;
  std::map<std::string, std::vector<OperandCondition>> conditions_;
};

}  // namespace stridefuzz
