#include "fuzz/store/known.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <regex>
#include <sstream>

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/store/store.h"
#include "program/digest.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKnownHeading = "stridefuzz known ";
constexpr std::string_view kMatchPrefix = "match=";
constexpr std::string_view kConditionPrefix = "when=";
constexpr std::string_view kTriggerPrefix = "trigger=";
constexpr const char* kGeneratedFileName = "known.generated.txt";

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
  static const std::regex kSpacedField(R"(\b(when|match) {1,9}=)");
  std::istringstream words(std::regex_replace(line, kSpacedField, "$1="));
  std::string id;
  words >> id;
  if (!is_id(id)) {
    throw std::domain_error(fmt::format("'{}' is not a finding's id, such as roll-stride", id));
  }
  KnownFinding& entry = known[id];
  for (std::string word; words >> word;) {
    const bool is_field = word.starts_with(kMatchPrefix) || word.starts_with(kConditionPrefix);
    // People type a space after a comma, or before one.
    for (std::string more;
         is_field &&
         (word.ends_with(',') || word.ends_with('=') || (words >> std::ws).peek() == ',') &&
         words >> more;)
      word += more;
    const std::optional<Trigger> trigger = word.starts_with(kTriggerPrefix)
                                               ? parse_trigger(word.substr(kTriggerPrefix.size()))
                                               : std::nullopt;
    if (trigger) {
      entry.triggers.push_back(*trigger);
    } else if (word.starts_with(kMatchPrefix)) {
      entry.patterns.push_back(parse_pattern(word.substr(kMatchPrefix.size())));
    } else if (word.starts_with(kConditionPrefix) &&
               word.find_first_of(".,") != std::string::npos) {
      entry.conditions.push_back(parse_operand_condition(word.substr(kConditionPrefix.size())));
    } else if (entry.link.empty() && word.find("://") != std::string::npos) {
      entry.link = word;
    } else if (word != "#") {
      entry.note += (entry.note.empty() ? "" : " ") + word;
    }
  }
}

void read_file(const fs::path& path, KnownFindings& known) {
  size_t number = 0;
  try {
    for (const std::string& line : read_lines(path)) {
      ++number;
      if (!line.empty() && !line.starts_with('#')) read_entry(line, known);
    }
  } catch (const std::domain_error& error) {
    throw UsageError(fmt::format("{}:{}: {}", path.string(), number, error.what()));
  }
}

std::string with_seal(const std::string& text) {
  return fmt::format("{}# stridefuzz replaces this file only while it is unchanged: {:016x}\n",
                     text, digest_of(text));
}

std::string usual_note(const Record& record) {
  return fmt::format("{}, in {}", name_of(record.what.severity), record.what.pipeline);
}

bool is_ours(const fs::path& path, const KnownFindings& next,
             const std::vector<Record>& findings) try {
  if (!fs::exists(path)) return true;
  const std::vector<uint8_t> bytes = read_bytes(path);
  const std::string text(bytes.begin(), bytes.end());
  if (text == with_seal(text.substr(0, text.rfind("\n#") + 1))) return true;
  // Release f0a9018 wrote no seal. Its file is in our own form, and says nothing that would be
  // lost.
  KnownFindings old;
  read_file(path, old);
  return text == to_text(old) && std::ranges::all_of(old, [&](const auto& entry) {
           const auto& [id, said] = entry;
           const auto kept = next.find(id);
           const auto record = std::ranges::find(findings, id, &Record::id);
           return (kept != next.end() && kept->second.link == said.link &&
                   kept->second.note == said.note) ||
                  (record != findings.end() && said.link.empty() &&
                   said.note == usual_note(*record));
         });
} catch (const UsageError&) {
  return false;
}

}  // namespace

KnownFinding as_known(const Record& record) {
  KnownFinding entry{.note = usual_note(record)};
  std::ranges::transform(record.patterns, std::back_inserter(entry.patterns), parse_pattern);
  std::ranges::transform(record.what.when, std::back_inserter(entry.conditions),
                         parse_operand_condition);
  std::ranges::copy_if(record.what.triggers, std::back_inserter(entry.triggers),
                       &Trigger::is_located);
  return entry;
}

KnownFindings read_known(fs::path path) {
  if (fs::is_directory(path)) path /= kKnownFileName;
  if (path.filename() == "summary.json") path.replace_filename(kKnownFileName);
  KnownFindings known;
  read_file(path, known);
  const fs::path folder = fs::absolute(path).parent_path();
  if (path.filename() != kKnownFileName || !fs::exists(folder / kStoreFileName)) return known;
  if (KnownFindings generated; fs::exists(folder / kGeneratedFileName)) {
    read_file(folder / kGeneratedFileName, generated);
    known.merge(generated);
  }
  for (auto& entry : known) entry.second.is_only_seen = true;
  return without_fixed(known, Store(folder, Store::Access::read).load().records);
}

KnownFindings without_fixed(KnownFindings known, const std::map<std::string, Record>& records) {
  std::erase_if(known, [&](const auto& entry) {
    return entry.second.is_only_seen && std::ranges::any_of(records, [&](const auto& stored) {
             const Record& record = stored.second;
             return !record.is_open() &&
                    (record.id == entry.first ||
                     (entry.second.triggers.empty() &&
                      std::ranges::count(record.what.triggers, entry.first, &Trigger::id) > 0));
           });
  });
  return known;
}

void write_known(const fs::path& folder, KnownFindings known, const std::vector<Record>& findings) {
  for (const Record& record : findings) {
    if (record.is_open()) known.try_emplace(record.id, as_known(record));
  }
  const bool may_replace = is_ours(folder / kKnownFileName, known, findings);
  write_file(folder / (may_replace ? kKnownFileName : kGeneratedFileName),
             with_seal(to_text(known)));
  if (may_replace) fs::remove(folder / kGeneratedFileName);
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
    for (const OperandCondition& condition : entry.conditions) {
      line += fmt::format("  {}{}", kConditionPrefix, to_text(condition));
    }
    for (const Pattern& pattern : entry.patterns) {
      line += fmt::format("  {}{}", kMatchPrefix, to_text(pattern));
    }
    for (const Trigger& trigger : entry.triggers)
      line += fmt::format("  {}{}", kTriggerPrefix, to_text(trigger));
    text += boost::trim_right_copy(line) + "\n";
  }
  return text;
}

}  // namespace stridefuzz
