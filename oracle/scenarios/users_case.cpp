#include "oracle/scenarios/users_case.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <numeric>

namespace stridefuzz {
namespace {

std::vector<std::string> trimmed_lines(const std::string& source) {
  std::vector<std::string> lines;
  boost::split(lines, source, boost::is_any_of("\n"));
  for (std::string& line : lines) boost::trim(line);
  return lines;
}

// One step of the minimiser only drops lines, or changes one where it stands.
std::vector<size_t> numbers_after(const std::string& before, const std::vector<size_t>& numbers,
                                  const std::string& after) {
  const std::vector<std::string> old = trimmed_lines(before);
  const std::vector<std::string> now = trimmed_lines(after);
  std::vector<size_t> kept;
  auto next = old.begin();
  for (size_t i = 0; i < now.size(); ++i) {
    const auto last = old.end() - static_cast<ptrdiff_t>(now.size() - i - 1);
    if (const auto same = std::find(next, last, now[i]); same != last) next = same;
    kept.push_back(numbers.at(next++ - old.begin()));
  }
  return kept;
}

}  // namespace

std::optional<MinimisedCase> minimise_case(const std::string& source, const CaseChecks& checks) {
  if (checks.run(source) != Shows::bug) return std::nullopt;
  MinimisedCase best{source};
  std::vector<size_t> numbers(trimmed_lines(source).size());
  std::iota(numbers.begin(), numbers.end(), 1);
  std::map<std::string, Shows> tried;
  const auto run = [&](const std::string& x) {
    return tried.contains(x) ? tried.at(x) : tried[x] = checks.run(x);
  };
  const auto shows = [&](const Scenario& x) -> std::optional<size_t> {
    if (run(x.source) != Shows::bug) return std::nullopt;
    numbers = numbers_after(std::exchange(best.source, x.source), numbers, x.source);
    return SIZE_MAX;
  };
  minimise_scenario({source}, {checks.outline, shows, checks.may_go_on});
  best.lines = {numbers.begin(), numbers.end()};

  // The line is what the user has come for, so a few of these are tried even when time is up.
  constexpr int kMostLateTries = 4;
  int late_tries = 0;
  std::vector<Fragment> fragments = checks.outline({best.source});
  std::ranges::sort(fragments, std::greater(), &Fragment::span);
  for (const Fragment& x : fragments) {
    if (!x.is_for_effect) continue;
    const std::string rest = without_statement(best.source, x);
    if (!tried.contains(rest) && ++late_tries > kMostLateTries) break;
    if (run(rest) != Shows::nothing) continue;
    best.guilty_line = numbers.at(std::ranges::count(best.source.substr(0, x.span.first), '\n'));
    break;
  }
  return best;
}

}  // namespace stridefuzz
