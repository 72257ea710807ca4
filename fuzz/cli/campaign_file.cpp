#include "fuzz/cli/arguments.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/os/paths.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;
namespace po = boost::program_options;

std::string unquoted(const std::string& value) {
  const bool is_quoted = value.size() >= 2 && value.front() == value.back() &&
                         (value.front() == '"' || value.front() == '\'');
  return is_quoted ? value.substr(1, value.size() - 2) : value;
}

bool names_a_path(const std::string& name, const std::string& value) {
  // An interpreter may also be a command, and an import a module.
  if (name == "python" || name == "import") {
    return value.find('/') != std::string::npos || value.ends_with(".py") || value.ends_with(".so");
  }
  return name == "out" || name == "known" || name == "corpus" || name == "bytes";
}

// Cron starts a command in the home folder, so paths go from the file.
std::string located(const std::string& value, const fs::path& file) {
  if (value.starts_with("~/")) return from_environment("HOME", "~") + value.substr(1);
  return file.parent_path() / value;
}

bool is_on(const std::string& name, const std::string& value) {
  static const std::map<std::string, bool> kMeanings{
      {"true", true},   {"yes", true}, {"on", true},   {"1", true},
      {"false", false}, {"no", false}, {"off", false}, {"0", false}};
  const auto meaning = kMeanings.find(boost::to_lower_copy(value));
  if (meaning == kMeanings.end()) {
    throw po::error(fmt::format("{} takes true or false, not '{}'", name, value));
  }
  return meaning->second;
}

void add_option(po::parsed_options& parsed, const std::string& name, const std::string& value,
                const fs::path& file) {
  if (name == "version") {
    if (value == std::to_string(kCampaignFileVersion)) return;
    throw po::error(
        fmt::format("format version {} is unknown to this stridefuzz, which reads version {}",
                    value, kCampaignFileVersion));
  }
  const po::option_description* option = parsed.description->find_nothrow(name, false);
  if (option == nullptr || name == "config" || name == "help") {
    throw po::error(fmt::format("unknown option '{}'", name));
  }
  if (value.empty()) throw po::error(name + " has no value");
  if (option->semantic()->max_tokens() > 0) {
    parsed.options.push_back({name, {names_a_path(name, value) ? located(value, file) : value}});
  } else if (is_on(name, value)) {
    parsed.options.push_back({name, {}});
  }
}

}  // namespace

po::parsed_options read_campaign_file(const fs::path& file,
                                      const po::options_description& options) {
  po::parsed_options parsed(&options);
  size_t number = 0;
  try {
    // One line at a time, since Boost does not say which one is wrong.
    for (const std::string& line : read_lines(file)) {
      ++number;
      std::istringstream text(line);
      for (const po::option& option :
           po::parse_config_file(text, po::options_description(), true).options) {
        add_option(parsed, option.string_key, unquoted(option.value.at(0)), file);
      }
    }
  } catch (const po::error& error) {
    throw UsageError(fmt::format("{}:{}: {}", file.string(), number, error.what()));
  }
  return parsed;
}

}  // namespace stridefuzz
