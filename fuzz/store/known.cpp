#include "fuzz/store/known.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kKnownHeading = "stridefuzz known ";
constexpr std::string_view kMatchPrefix = "match=";

bool is_id(const std::string& word) {
  return word.find('-') != std::string::npos && std::ranges::all_of(word, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
         });
}

void read_entry(const std::string& line, KnownFindings& known) {
  if (line.starts_with(kKnownHeading)) {
    const std::string version = boost::trim_copy(line.substr(kKnownHeading.size()));
    if (version == std::to_string(kKnownFormatVersion)) return;
    throw std::domain_error(
        fmt::format("format version {} is unknown to this stridefuzz, which reads version {}",
                    version, kKnownFormatVersion));
  }
  std::istringstream words(line);
  std::string id;
  words >> id;
  if (!is_id(id)) {
    throw std::domain_error(fmt::format("'{}' is not a finding's id, such as roll-stride", id));
  }
  KnownFinding& entry = known[id];
  for (std::string word; words >> word;) {
    if (word.starts_with(kMatchPrefix)) {
      entry.patterns.push_back(parse_pattern(word.substr(kMatchPrefix.size())));
    } else if (entry.link.empty() && word.find("://") != std::string::npos) {
      entry.link = word;
    } else if (word != "#") {
      entry.note += (entry.note.empty() ? "" : " ") + word;
    }
  }
}

}  // namespace

KnownFindings read_known(std::filesystem::path path) {
  if (std::filesystem::is_directory(path)) path /= kKnownFileName;
  if (path.filename() == "summary.json") path.replace_filename(kKnownFileName);
  KnownFindings known;
  size_t number = 0;
  try {
    for (const std::string& line : read_lines(path)) {
      ++number;
      if (!line.empty() && !line.starts_with('#')) read_entry(line, known);
    }
  } catch (const std::domain_error& error) {
    throw UsageError(fmt::format("{}:{}: {}", path.string(), number, error.what()));
  }
  return known;
}

std::string to_text(const KnownFindings& known) {
  std::string text = fmt::format(
      "{}{}\n# An id, then a link and a note. A match= saves minimising the cause again.\n",
      kKnownHeading, kKnownFormatVersion);
  for (const auto& [id, entry] : known) {
    std::string line = fmt::format("{:<44}", id);
    for (const std::string& part : {entry.link, entry.note}) {
      line += part.empty() ? "" : "  " + part;
    }
    for (const Pattern& pattern : entry.patterns) {
      line += fmt::format("  {}{}", kMatchPrefix, to_text(pattern));
    }
    text += boost::trim_right_copy(line) + "\n";
  }
  return text;
}

}  // namespace stridefuzz
