#include "fuzz/junit.h"

#include <boost/algorithm/string/join.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

namespace stridefuzz {

std::string to_junit(const std::vector<ReplayEntry>& entries,
                     const std::vector<Replayed>& results) {
  using Status = Replayed::Status;
  boost::property_tree::ptree document;
  auto& suite = document.add("testsuite", "");
  suite.put("<xmlattr>.name", "stridefuzz replay");
  suite.put("<xmlattr>.tests", results.size());
  std::map<std::string, size_t> counts;
  for (size_t i = 0; i < results.size(); ++i) {
    const Replayed& result = results[i];
    const std::string verdict(name_of(result.status));
    std::string notes = boost::join(result.notes, "\n");
    // XML has no way to write these.
    std::ranges::replace_if(
        notes, [](unsigned char c) { return c < ' ' && c != '\n'; }, '?');
    auto& test = suite.add("testcase", "");
    test.put("<xmlattr>.classname", "stridefuzz");
    test.put("<xmlattr>.name", entries[i].path.string());
    test.put("<xmlattr>.status", verdict);
    const bool has_passed = result.status == Status::passes || result.status == Status::fixed;
    const std::string outcome = result.status == Status::invalid ? "error"
                                : result.is_failure              ? "failure"
                                : has_passed                     ? "system-out"
                                                                 : "skipped";
    auto& detail = test.add(outcome, notes);
    if (!has_passed) detail.put("<xmlattr>.message", verdict);
    ++counts[outcome];
  }
  suite.put("<xmlattr>.failures", counts["failure"]);
  suite.put("<xmlattr>.errors", counts["error"]);
  suite.put("<xmlattr>.skipped", counts["skipped"]);
  std::ostringstream text;
  write_xml(text, document);
  return text.str() + "\n";
}

}  // namespace stridefuzz
