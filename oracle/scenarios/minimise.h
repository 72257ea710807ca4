#pragma once

#include <functional>

#include "generators/scenarios/scenario.h"
#include "program/json.h"

namespace stridefuzz {

// A statement with its blocks, as whole lines, or an expression with its operands. In bytes.
struct Fragment {
  using Span = std::pair<size_t, size_t>;

  bool is_statement = false;
  Span span;
  std::vector<Span> parts;
  bool is_for_effect = false;  // A statement that does not just give a name to a value.
  bool is_alone = false;       // The only statement of its block.
};
STRIDEFUZZ_JSON(Fragment, is_statement, span, parts, is_for_effect, is_alone)

std::string without_statement(const std::string& source, const Fragment& statement);

struct ScenarioChecks {
  std::function<std::vector<Fragment>(const Scenario&)> outline;
  // Nothing unless it is valid and shows the bug. Otherwise the line by which it does.
  std::function<std::optional<size_t>(const Scenario&)> shows;
  std::function<bool()> may_go_on;
};

// Up to the end of that line.
Scenario first_lines(const Scenario& scenario, size_t count);

// Drops constructs, names and statements, and puts a part in place of the whole.
Scenario minimise_scenario(Scenario scenario, const ScenarioChecks& checks);

}  // namespace stridefuzz
