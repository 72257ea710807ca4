#include "generators/scenarios/construct.h"

#include <boost/algorithm/string.hpp>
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
      {"keyed", &Construct::is_in_cache_key},
      {"deployed", &Construct::is_deployed}};
  Construct construct;
  std::istringstream words(heading);
  words >> construct.name;
  for (std::string flag; words >> flag;) construct.*kFlags.at(flag) = true;
  return construct;
}

size_t most_options_in(const std::string& line) {
  const Choice choice = first_choice_in(line);
  if (choice.options.empty()) return 0;
  return std::max(choice.options.size(),
                  most_options_in(line.substr(choice.begin + choice.length)));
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
      all.back().is_about_tensors = text == embedded::tensors_constructs;
      section = &Construct::inside;
    } else if (kSections.contains(line)) {
      section = kSections.at(line);
    } else if (!line.empty() && !line.starts_with('#')) {
      (all.back().*section).push_back(line);
      if (section != &Construct::change)
        all.back().forms = std::max(all.back().forms, most_options_in(line));
    }
  }
}

}  // namespace

Choice first_choice_in(const std::string& line) {
  Choice choice{line.find("<<")};
  if (choice.begin == std::string::npos) return {};
  choice.length = line.find(">>", choice.begin) + 2 - choice.begin;
  boost::iter_split(choice.options, line.substr(choice.begin + 2, choice.length - 4),
                    boost::first_finder("||"));
  for (std::string& option : choice.options) boost::trim(option);
  return choice;
}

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
