#include "fuzz/report/junit.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

namespace stridefuzz {
namespace {

// XML has no way to write control characters, U+FFFE, U+FFFF, or bytes that are not UTF-8.
std::string fit_for_xml(const std::string& text) {
  std::string fit = boost::locale::conv::utf_to_utf<char>(text);
  std::ranges::replace_if(
      fit, [](unsigned char c) { return c < ' ' && c != '\n'; }, '?');
  for (const char* banned : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) boost::replace_all(fit, banned, "?");
  return fit;
}

std::string seconds_text(double seconds) { return fmt::format("{:.3f}", seconds); }

}  // namespace

std::string to_junit(const std::string& suite_name, const std::vector<TestCase>& tests) {
  using Outcome = TestCase::Outcome;
  const auto count = [&](Outcome x) { return std::ranges::count(tests, x, &TestCase::outcome); };
  boost::property_tree::ptree document;
  auto& suite = document.add("testsuite", std::string());
  suite.put("<xmlattr>.name", suite_name);
  suite.put("<xmlattr>.tests", tests.size());
  suite.put("<xmlattr>.failures", count(Outcome::failure));
  suite.put("<xmlattr>.errors", count(Outcome::error));
  suite.put("<xmlattr>.skipped", count(Outcome::skipped));
  double seconds = 0;
  for (const TestCase& test : tests) {
    auto& element = suite.add("testcase", std::string());
    element.put("<xmlattr>.classname", std::string("stridefuzz"));
    element.put("<xmlattr>.name", fit_for_xml(test.name));
    element.put("<xmlattr>.time", seconds_text(test.seconds));
    // The schema has no attribute for the status of one that passes.
    const std::string heading = test.outcome == Outcome::passed ? test.status + "\n" : "";
    auto& detail = element.add(name_of(test.outcome), heading + fit_for_xml(test.details));
    seconds += test.seconds;
    if (test.outcome != Outcome::passed) detail.put("<xmlattr>.message", test.status);
  }
  suite.put("<xmlattr>.time", seconds_text(seconds));
  std::ostringstream text;
  write_xml(text, document, boost::property_tree::xml_writer_make_settings<std::string>(' ', 2));
  return text.str();
}

}  // namespace stridefuzz
