#include <fmt/format.h>

#include "fuzz/report/report.h"

namespace stridefuzz {
namespace {

// A line break would start another command. In a property, a colon or a comma would end it.
std::string for_runner(std::string_view text, std::string_view special = "%\r\n:,") {
  std::string plain;
  for (const char c : text) {
    plain +=
        special.find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return plain;
}

}  // namespace

std::string to_annotations(const Contents& all) {
  const int64_t round = all.last_round();
  std::string text;
  for (const Record& record : all.listed(round)) {
    if (!record.is_new_or_regressed_in(round)) continue;
    const Record::Details& what = record.what;
    const std::string place =
        what.rule ? fmt::format(",file={},line={}", for_runner(what.rule->file), what.rule->line)
                  : "";
    const std::string message = fmt::format("{}\neager: {}\n{}: {}\nrepro: {}", what.title,
                                            what.expected, what.pipeline, what.actual, what.repro);
    text += fmt::format("::error title={}{}::{}\n", for_runner(record.id), place,
                        for_runner(message, "%\r\n"));
  }
  return text;
}

}  // namespace stridefuzz
