#include "generators/scenarios/scenario.h"

#include <algorithm>
#include <iterator>
#include <sstream>

namespace stridefuzz {
namespace {

constexpr std::string_view kMarkOfNames = "  #: ";

std::vector<std::string> constructs_of_line(const std::string& line) {
  const size_t mark = line.rfind(kMarkOfNames);
  std::istringstream words(mark == std::string::npos ? ""
                                                     : line.substr(mark + kMarkOfNames.size()));
  return {std::istream_iterator<std::string>(words), {}};
}

}  // namespace

std::string with_constructs(const std::string& line, const std::string& names) {
  return names.empty() ? line : line + std::string(kMarkOfNames) + names;
}

std::set<std::string> Scenario::constructs() const {
  std::set<std::string> names;
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);) {
    if (const auto own = constructs_of_line(line); !own.empty()) names.insert(own.back());
  }
  return names;
}

Scenario Scenario::without(const std::set<std::string>& constructs) const {
  Scenario rest;
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);) {
    const auto is_left_out = [&](const std::string& x) { return constructs.contains(x); };
    if (std::ranges::none_of(constructs_of_line(line), is_left_out)) rest.source += line + "\n";
  }
  return rest;
}

}  // namespace stridefuzz
