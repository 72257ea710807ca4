#include "oracle/scenarios/minimise.h"

#include <algorithm>
#include <regex>
#include <sstream>

namespace stridefuzz {
namespace {

size_t margin_of(std::string_view lines) { return lines.find_first_not_of(' '); }

std::string with_margin(const std::string& block, size_t margin) {
  std::string moved;
  std::istringstream lines(block);
  for (std::string line; std::getline(lines, line);)
    moved += line.substr(std::min(margin_of(block) - margin, margin_of(line))) + "\n";
  return moved;
}

// A name may stand in several lists, and be needless only in all of them together.
Scenario without_name(const Scenario& scenario, const std::string& name) {
  const std::regex use("^[^#]*\\b" + name + "\\b");
  Scenario rest;
  std::istringstream lines(scenario.source);
  for (std::string line; std::getline(lines, line);) {
    if (!std::regex_search(line, use)) rest.source += line + "\n";
  }
  return rest;
}

class ScenarioMinimiser {
 public:
  ScenarioMinimiser(Scenario scenario, const ScenarioChecks& checks)
      : best_(std::move(scenario)), checks_(checks) {}

  Scenario run() {
    for (const std::string& construct : best_.constructs()) adopt(best_.without({construct}));
    for (size_t size = SIZE_MAX; best_.source.size() < size && checks_.may_go_on();) {
      size = best_.source.size();
      drop_names();
      replace_fragments(/*are_statements=*/true);
      // A construct may have been needed only as long as another statement was there.
      for (const std::string& construct : best_.constructs()) adopt(best_.without({construct}));
      replace_fragments(/*are_statements=*/false);
    }
    return best_;
  }

 private:
  bool adopt(const Scenario& candidate) {
    if (candidate.source.size() >= best_.source.size() || !tried_.insert(candidate.source).second ||
        !checks_.may_go_on())
      return false;
    const std::optional<size_t> line = checks_.shows(candidate);
    if (line) best_ = first_lines(candidate, *line);
    return line.has_value();
  }

  void drop_names() {
    static const std::regex kListed(R"(\n +(\w+),(?= *[#\n]))");
    const std::string source = best_.source;
    for (std::sregex_iterator name(source.begin(), source.end(), kListed), end; name != end; ++name)
      adopt(without_name(best_, name->str(1)));
  }

  // From the end backwards, so that a use goes before its definition, and the whole before a part.
  void replace_fragments(bool are_statements) {
    const auto place_of = [](const Fragment& x) {
      return std::pair(x.span.second, SIZE_MAX - x.span.first);
    };
    std::pair<size_t, size_t> reached{SIZE_MAX, 0};
    for (bool has_changed = true; std::exchange(has_changed, false) && checks_.may_go_on();) {
      std::vector<Fragment> fragments = checks_.outline(best_);
      std::ranges::sort(fragments, std::greater(), place_of);
      for (const Fragment& fragment : fragments) {
        if (fragment.is_statement != are_statements || place_of(fragment) > reached) continue;
        const size_t size = best_.source.size();
        has_changed = replace(fragment);
        if (!has_changed) continue;
        reached = {
            fragment.span.second - std::min(fragment.span.second, size - best_.source.size()),
            SIZE_MAX};
        break;
      }
    }
  }

  bool replace(const Fragment& fragment) {
    const std::string source = best_.source;
    const auto text_of = [&](Fragment::Span x) {
      return source.substr(x.first, x.second - x.first);
    };
    const size_t margin = margin_of(text_of(fragment.span));
    if (fragment.is_statement && adopt({without_statement(source, fragment)})) return true;
    return std::ranges::any_of(fragment.parts, [&](const Fragment::Span& part) {
      const std::string text =
          fragment.is_statement ? with_margin(text_of(part), margin) : "(" + text_of(part) + ")";
      return adopt(
          {source.substr(0, fragment.span.first) + text + source.substr(fragment.span.second)});
    });
  }

  Scenario best_;
  const ScenarioChecks& checks_;
  std::set<std::string> tried_;
};

}  // namespace

std::string without_statement(const std::string& source, const Fragment& statement) {
  const auto [begin, end] = statement.span;
  const std::string filler =
      statement.is_alone ? std::string(margin_of(source.substr(begin)), ' ') + "pass\n" : "";
  return source.substr(0, begin) + filler + source.substr(end);
}

Scenario first_lines(const Scenario& scenario, size_t count) {
  Scenario start;
  std::istringstream lines(scenario.source);
  for (std::string line; count > 0 && std::getline(lines, line); --count)
    start.source += line + "\n";
  return start;
}

Scenario minimise_scenario(Scenario scenario, const ScenarioChecks& checks) {
  return ScenarioMinimiser(std::move(scenario), checks).run();
}

}  // namespace stridefuzz
