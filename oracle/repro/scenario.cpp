#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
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

std::optional<ShortScript> write_short_scenario(const Finding& finding,
                                                const Environment& environment) {
  const std::string source =
      std::regex_replace(finding.subject.as_case().source, std::regex(R"(\n\s*\n)"), "\n");
  const Holes helpers = with_helpers_of(source, {});
  if (std::ranges::any_of(helpers, [](const auto& x) { return std::get<bool>(x.second); }))
    return std::nullopt;
  const Mismatch& evidence = finding.evidence;
  std::set<std::string> imports = imports_of(source);
  std::string seeding = source.find("rand") != std::string::npos ? "torch.manual_seed(0), " : "";
  if (source.find("random.") != std::string::npos) {
    imports.insert("import random");
    seeding += "random.seed(0), ";
  }
  const std::string seen = "list(scenario(compile))" + evidence.place;
  const std::string observed = evidence.kind == Kind::structure
                                   ? "torch.utils._pytree.tree_structure(" + seen + ")"
                               : evidence.kind == Kind::value ? seen
                                                              : seen + "." + name_of(evidence.kind);
  const std::string start = fmt::format(
      "{}{}\n{}\n", environment.imports.empty() ? "" : environment.imports + "\n",
      boost::replace_all_copy(boost::trim_left_copy(import_lines(imports)), "\n\n", "\n"), source);
  const auto with = [&](const std::string& compile) {
    if (evidence.kind == Kind::error) {
      return fmt::format("{}list(scenario(lambda f: f))  # eager runs\nlist(scenario({}))\n", start,
                         compile);
    }
    return fmt::format(
        "{}expected, actual = ({} for compile in (lambda f: f, {}))\n{}\n", start,
        seeding.empty() ? observed : fmt::format("({}{})[-1]", seeding, observed), compile,
        evidence.has_numbers ? "torch.testing.assert_close(actual, expected, equal_nan=True)"
                             : "assert actual == expected, (actual, expected)");
  };
  const std::string keywords = boost::join(finding.first_backend->code.keywords, ", ");
  const std::string text =
      with(keywords.empty() ? "torch.compile" : "lambda f: torch.compile(f, " + keywords + ")");
  return ShortScript{text, static_cast<size_t>(std::ranges::count(text, '\n')),
                     with("lambda f: f")};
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
