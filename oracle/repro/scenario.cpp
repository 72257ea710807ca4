#include <fmt/format.h>

#include <boost/algorithm/string/join.hpp>
#include <regex>

#include "oracle/repro/repro.h"
#include "oracle/repro/sources.h"
#include "program/python_template.h"

namespace stridefuzz {
namespace {

// All that a construct may use. None of them is needed to reach a file, a process or the network.
constexpr std::array kModulesOfScenarios{"collections", "contextlib", "copy",      "dataclasses",
                                         "enum",        "functools",  "itertools", "math",
                                         "operator",    "types",      "weakref"};

std::set<std::string> imports_of(const std::string& source) {
  static const std::regex kOwner(R"(\b([a-z]+)\.)");
  std::set<std::string> imports;
  for (std::sregex_iterator x(source.begin(), source.end(), kOwner), end; x != end; ++x) {
    if (std::ranges::count(kModulesOfScenarios, x->str(1)) > 0)
      imports.insert("import " + x->str(1));
  }
  return imports;
}

// A repro defines only the helpers that its scenario calls.
Holes with_helpers_of(const std::string& source, Holes holes) {
  static const std::regex kCompileWithExamples(R"(\bcompile\(.*,)");
  holes["forks"] = source.find("in_another_process") != std::string::npos;
  holes["loads_artifacts"] = source.find("from_artifacts") != std::string::npos;
  holes["packages"] = std::regex_search(source, kCompileWithExamples);
  return holes;
}

}  // namespace

std::string scenario_for_worker(const std::string& source) {
  static const PythonSource kRest = fill_template(
      embedded::scenario_py,
      {{"in_worker", true}, {"forks", true}, {"loads_artifacts", true}, {"packages", true}});
  std::set<std::string> imports = imports_of(source);
  imports.insert(kRest.imports.begin(), kRest.imports.end());
  // The scenario comes first, so that its lines keep their numbers.
  return fmt::format("{}\n{}\n{}", source, boost::join(imports, "\n"), kRest.body);
}

std::string write_scenario_script(const Finding& finding, const Environment& environment) {
  const std::string& source = finding.subject.as_case().source;
  const std::string verdict = fmt::format("\"{}\"", kReproVerdict);
  const std::string cannot_tell = std::to_string(kReproCannotTell);
  PythonSource rest = fill_template(
      embedded::scenario_py,
      with_helpers_of(
          source, {{"in_worker", false},
                   {"has_caches", finding.target.pipeline->role.has_caches},
                   {"keywords", boost::join(finding.target.pipeline->code.keywords, ", ")},
                   {"tolerance", fmt::format("{:.2g}", finding.evidence.tolerance)},
                   {"verdict", verdict},
                   {"cannot_tell", cannot_tell},
                   {"after_error", finding.evidence.kind == Kind::error ? verdict : cannot_tell}}));
  rest.imports.merge(imports_of(source));
  return fmt::format("{}{}\n\n{}\n\n{}",
                     environment.imports.empty() ? "" : environment.imports + "\n\n",
                     import_lines(rest.imports), source, rest.body);
}

}  // namespace stridefuzz
