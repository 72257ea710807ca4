#pragma once

#include "fuzz/store/contents.h"

namespace stridefuzz {

// Findings of wrong strides in which eager follows one law, and the rules all follow another, or
// none.
struct LawGroup {
  std::string title;
  std::string path;  // Of its umbrella issue, from the campaign's folder.
  std::vector<Record> records;
};

// Of the open ones, the largest group first.
std::vector<LawGroup> law_groups(const std::vector<Record>& records);

// One bug report in Markdown for the whole group.
std::string umbrella_issue(const LawGroup& group, const Contents& all);

}  // namespace stridefuzz
