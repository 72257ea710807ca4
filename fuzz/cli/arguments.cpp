#include "fuzz/cli/arguments.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <iostream>

#include "fuzz/os/errors.h"

namespace stridefuzz {

namespace po = boost::program_options;

std::optional<Arguments> Arguments::parse(const Words& words, const Subcommand& command) {
  po::options_description options("Options", 100);
  for (const auto& [name, value, help, takes] : command.options) {
    if (value == nullptr) {
      options.add_options()(name, help.c_str());
    } else if (takes == Option::Takes::one) {
      options.add_options()(name, po::value<std::string>()->value_name(value), help.c_str());
    } else {
      auto* values = po::value<Words>()->value_name(value);
      options.add_options()(name, takes == Option::Takes::several ? values->multitoken() : values,
                            help.c_str());
    }
  }
  options.add_options()("help,h", "show this text");
  po::options_description all;
  all.add(options).add_options()("path", po::value<Words>());
  Arguments given;
  given.words_ = words;
  try {
    constexpr int kStyle =
        po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
    po::store(po::command_line_parser(words)
                  .options(all)
                  .positional(po::positional_options_description().add("path", -1))
                  .style(kStyle)
                  .run(),
              given.values_);
  } catch (const po::error& error) {
    throw UsageError(error.what());
  }
  if (given.has("help")) {
    std::cout << "Usage: stridefuzz " << command.name << command.usage << '\n' << options;
    return std::nullopt;
  }
  if (given.has("config")) {
    try {
      // What is stored first stays, so the command line wins.
      po::store(read_campaign_file(given.text("config"), options), given.values_);
    } catch (po::error_with_option_name& error) {
      error.set_prefix(0);
      throw UsageError(fmt::format("{}: {}", given.text("config"), error.what()));
    }
  }
  if (!command.takes_paths && given.has("path")) {
    throw UsageError(fmt::format("unexpected argument '{}'", given.paths()[0]));
  }
  return given;
}

Words Arguments::paths(const char* name) const {
  return has(name) ? values_[name].as<Words>() : Words{};
}

std::string Arguments::text(const char* name, std::string_view otherwise) const {
  return has(name) ? values_[name].as<std::string>() : std::string(otherwise);
}

Words Arguments::list(const char* name) const {
  Words items;
  boost::split(items, text(name), boost::is_any_of(","));
  for (std::string& item : items) boost::trim(item);
  std::erase(items, "");
  if (has(name) && items.empty()) refuse(name, "a list of names");
  return items;
}

std::optional<uint64_t> Arguments::number(const char* name, uint64_t least, uint64_t most) const {
  if (!has(name)) return std::nullopt;
  const std::string digits = text(name);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || *end != '\0' || value < least || value > most) {
    refuse(name, fmt::format("a whole number from {} to {}", least, most));
  }
  return value;
}

std::optional<std::chrono::milliseconds> Arguments::duration(const char* name) const {
  if (!has(name)) return std::nullopt;
  static const std::map<std::string, double> kSeconds{
      {"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  const std::string spelling = text(name);
  double value = 0;
  const auto unit =
      kSeconds.find(std::from_chars(spelling.data(), spelling.data() + spelling.size(), value).ptr);
  if (unit == kSeconds.end() || !(value > 0 && value * unit->second <= 365 * 86400.0)) {
    refuse(name, "a time such as 90s, 10m or 8h");
  }
  return std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double>(value * unit->second));
}

void Arguments::refuse(const char* name, std::string_view wanted) const {
  throw UsageError(fmt::format("--{} takes {}, not '{}'", name, wanted, text(name)));
}

}  // namespace stridefuzz
