#include "fuzz/os/relative_paths.h"

#include <algorithm>

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBeforePath = " \t\n\"'`=:([{<,|";
constexpr std::string_view kAfterPath = " \t\n\"'`:)],|";

bool is_folder(std::string_view path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

// Of the longest folder that the text starts with. A name may hold spaces, so the disk is asked.
size_t length_of_folder(std::string_view text) {
  constexpr size_t kLongestName = 255;
  size_t length = 0;
  for (size_t end = 2; end <= text.size() && end <= length + 1 + kLongestName; ++end) {
    const char next = end < text.size() ? text[end] : '\n';
    const bool may_end = next == '/' || kAfterPath.find(next) != std::string_view::npos;
    if (may_end && text[end - 1] != '/' && is_folder(text.substr(0, end))) length = end;
    if (next == '\n') break;
  }
  return length;
}

// What is left of the folder. Empty if nothing is.
fs::path relative_form(const fs::path& folder, const fs::path& here) {
  fs::path above;
  for (const fs::path& name : folder) {
    std::error_code absent;
    if (fs::exists(above / name / "__init__.py", absent)) return folder.lexically_relative(above);
    above /= name;
  }
  const fs::path below = folder.lexically_relative(here);
  const bool is_below = here != here.root_path() && !below.empty() && *below.begin() != "..";
  return is_below && below != "." ? below : fs::path();
}

// In a command line, "-I/usr/include" has a path after its option.
bool may_start_path(std::string_view before) {
  return before.empty() || kBeforePath.find(before.back()) != std::string_view::npos ||
         before.ends_with(" -I") || before.ends_with(" -L");
}

}  // namespace

std::string with_relative_paths(std::string_view text, const fs::path& here) {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const bool may_be_path =
        rest[0] == '/' && may_start_path(text.substr(0, at)) && !rest.starts_with("/dev/");
    const size_t length = may_be_path ? length_of_folder(rest) : 0;
    if (length == 0) {
      result += text[at++];
      continue;
    }
    const fs::path left = relative_form(rest.substr(0, length), here);
    const bool goes_on = rest.substr(length).starts_with('/');
    result += !left.empty() ? left.string() : goes_on ? "" : ".";
    at += length + (goes_on && left.empty() ? 1 : 0);
  }
  return result;
}

}  // namespace stridefuzz
