#include "fuzz/report/law_groups.h"

#include <fmt/ranges.h>

#include "fuzz/report/report.h"
#include "oracle/repro/repro.h"

namespace stridefuzz {
namespace {

std::string as_file_name(const std::string& words) {
  std::string name;
  for (const unsigned char c : words) {
    if (std::isalnum(c) != 0) name += static_cast<char>(c);
    if ((c == ' ' || c == '-' || c == '_') && !name.ends_with('-')) name += '-';
  }
  return name;
}

std::string rule_of(const Record::Details& what) {
  return what.rule
             ? fmt::format("{}:{} ({})", what.rule->file, what.rule->line, what.rule->function)
             : what.stage;
}

}  // namespace

std::vector<LawGroup> law_groups(const std::vector<Record>& records) {
  std::map<std::pair<OptionalText, OptionalText>, std::vector<Record>> by_laws;
  for (const Record& record : records) {
    if (record.is_open() && record.what.law_note)
      by_laws[{record.what.law, record.what.rule_law}].push_back(record);
  }
  std::vector<LawGroup> groups;
  for (const auto& [laws, members] : by_laws) {
    const auto& [eager, rule] = laws;
    const std::string title =
        !eager ? "Eager follows none of the usual laws"
               : fmt::format("Eager: {}. The rule: {}", *eager, rule.value_or("something else"));
    const std::string name = !eager ? "no law" : *eager + " versus " + rule.value_or("other");
    groups.push_back({title, "groups/" + as_file_name(name) + ".md", members});
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const LawGroup& x) { return x.records.size(); });
  return groups;
}

std::string umbrella_issue(const LawGroup& group, const Contents& all) {
  std::multimap<std::string, const Record*> by_rule;
  for (const Record& record : group.records) by_rule.emplace(rule_of(record.what), &record);
  std::string text = fmt::format(
      "# Traced strides differ from eager's in {} operator{}\n\n{}{}.\n\n"
      "| Rule | Finding | Fails when | Eager | Traced |\n|---|---|---|---|---|\n",
      group.records.size(), group.records.size() == 1 ? "" : "s", kIssueOpening,
      as_markdown_text(group.title));
  for (const auto& [rule, record] : by_rule) {
    const Record::Details& what = record->what;
    text += fmt::format("| {} | {} | {} | {} | {} |\n", as_markdown_text(rule),
                        as_markdown_text(record->id), as_markdown_text(what.condition.value_or("")),
                        as_markdown_text(what.expected), as_markdown_text(what.actual));
  }
  // The records are in the order for reading, so this is the one that hurts most.
  const Record& first = group.records[0];
  const Files& files = all.files.at(first.id);
  const auto script = files.find(files.contains("witness.py") ? "witness.py" : "repro.py");
  if (script != files.end()) {
    text += fmt::format("\nThis shows {}. Each of the others has a repro like it.\n\n{}",
                        as_markdown_text(first.id), fenced(script->second, "python"));
  }
  const Environment& environment = all.runs.back().environment;
  return text + std::string(kIssueDuplicates) + "### Versions\n\n" +
         fenced(fmt::format("{}", fmt::join(environment.versions, "\n"))) +
         std::string(kIssueClosing);
}

}  // namespace stridefuzz
