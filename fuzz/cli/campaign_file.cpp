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

// Nothing unless it is a quoted value, which only a comment may follow.
std::optional<std::string> between_quotes(const std::string& value) {
  if (!value.starts_with('"') && !value.starts_with('\'')) return std::nullopt;
  for (size_t end = 0; (end = value.find(value[0], end + 1)) != std::string::npos;) {
    const std::string rest = boost::trim_copy(value.substr(end + 1));
    if (rest.empty() || rest[0] == '#') return value.substr(1, end - 1);
  }
  return std::nullopt;
}

bool names_a_path(const std::string& name, const std::string& value) {
  // An interpreter may also be a command, and an import a module.
  if (name == "python" || name == "base" || name == "import" || name == "patch") {
    return value.find('/') != std::string::npos || value.ends_with(".py") || value.ends_with(".so");
  }
  return name == "out" || name == "known" || name == "corpus" || name == "bytes" ||
         name == "profile" || name == "changed";
}

// Cron starts a command in the home folder, so paths go from the file.
std::string located(const std::string& value, const fs::path& file) {
  if (value.starts_with("~/")) return from_environment("HOME", "~") + value.substr(1);
  return file.parent_path() / value;
}

void add_option(po::parsed_options& parsed, const std::string& name, const std::string& value,
                const fs::path& file) {
  const po::option_description* option = parsed.description->find_nothrow(name, false);
  if (option == nullptr || name == "config" || name == "help") {
    throw po::error(fmt::format("unknown option '{}'", name));
  }
  if (option->semantic()->max_tokens() > 0) {
    parsed.options.push_back({name, {names_a_path(name, value) ? located(value, file) : value}});
  } else if (is_on(name, value)) {
    parsed.options.push_back({name, {}});
  }
}

}  // namespace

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

void read_settings(const Words& lines, const std::string& file, const SetOne& set) {
  const auto take = [&](const std::string& name, const std::string& value) {
    if (value.empty()) throw std::domain_error(name + " has no value");
    if (name != "version") return set(name, value);
    if (value == std::to_string(kCampaignFileVersion)) return;
    throw std::domain_error(
        fmt::format("format version {} is unknown to this stridefuzz, which reads version {}",
                    value, kCampaignFileVersion));
  };
  size_t number = 0;
  try {
    // One line at a time, since Boost does not say which one is wrong.
    for (const std::string& line : lines) {
      ++number;
      // Boost takes a # for the start of a comment, even between quotes.
      const size_t equals = line.find_first_of("=#");
      const std::string value = equals == std::string::npos || line[equals] == '#'
                                    ? ""
                                    : boost::trim_copy(line.substr(equals + 1));
      if (const std::optional<std::string> inner = between_quotes(value)) {
        take(boost::trim_copy(line.substr(0, equals)), *inner);
        continue;
      }
      std::istringstream text(line);
      for (const po::option& option :
           po::parse_config_file(text, po::options_description(), true).options) {
        take(option.string_key, option.value.at(0));
      }
    }
  } catch (const std::logic_error& error) {  // Boost's errors are of this type too.
    throw UsageError(fmt::format("{}:{}: {}", file, number, error.what()));
  }
}

po::parsed_options read_campaign_file(const fs::path& file,
                                      const po::options_description& options) {
  po::parsed_options parsed(&options);
  read_settings(read_lines(file), file, [&](const std::string& name, const std::string& value) {
    add_option(parsed, name, value, file);
  });
  return parsed;
}

}  // namespace stridefuzz
