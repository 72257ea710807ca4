#include "generators/scenarios/construct.h"

#include <map>
#include <sstream>

#include "generators/scenarios/sources.h"

namespace stridefuzz {
namespace {

Construct construct_headed(const std::string& heading) {
  static const std::map<std::string, bool Construct::*> kFlags{
      {"often", &Construct::is_common},
      {"trains", &Construct::needs_gradients},
      {"eager_numbers", &Construct::draws_eagers_numbers},
      {"for_inductor", &Construct::is_for_inductor},
      {"deployed", &Construct::is_deployed}};
  Construct construct;
  std::istringstream words(heading);
  words >> construct.name;
  for (std::string flag; words >> flag;) construct.*kFlags.at(flag) = true;
  return construct;
}

void read_constructs(std::string_view text, std::vector<Construct>& all) {
  static const std::map<std::string, Construct::Lines Construct::*> kSections{
      {"outside:", &Construct::outside},
      {"inside:", &Construct::inside},
      {"change:", &Construct::change}};
  std::istringstream lines{std::string(text)};
  Construct::Lines Construct::*section = nullptr;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("== ")) {
      all.push_back(construct_headed(line.substr(3)));
      section = &Construct::inside;
    } else if (kSections.contains(line)) {
      section = kSections.at(line);
    } else if (!line.empty() && !line.starts_with('#')) {
      (all.back().*section).push_back(line);
    }
  }
}

}  // namespace

const std::vector<Construct>& constructs() {
  static const std::vector<Construct> kAll = [] {
    std::vector<Construct> all;
    for (const std::string_view text :
         {embedded::python_constructs, embedded::tensors_constructs, embedded::changes_constructs,
          embedded::deployed_constructs})
      read_constructs(text, all);
    return all;
  }();
  return kAll;
}

}  // namespace stridefuzz
