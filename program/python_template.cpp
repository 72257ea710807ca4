#include "program/python_template.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <regex>
#include <span>
#include <vector>

namespace stridefuzz {
namespace {

constexpr size_t kIndent = 4;

struct Line {
  size_t depth = 0;
  std::string text;
};

std::vector<Line> lines_in(std::string_view text) {
  std::vector<std::string> raw;
  boost::split(raw, text, boost::is_any_of("\n"));
  std::vector<Line> lines;
  for (const std::string& line : raw) {
    const size_t blanks = line.find_first_not_of(' ');
    if (blanks != std::string::npos) lines.push_back({blanks / kIndent, line.substr(blanks)});
  }
  return lines;
}

bool holds(const std::string& condition, const Holes& holes) {
  static const std::regex kFlag(R"((not )?hole\.(\w+))");
  return std::all_of(std::sregex_iterator(condition.begin(), condition.end(), kFlag), {},
                     [&](const std::smatch& flag) {
                       return std::get<bool>(holes.at(flag[2])) != flag[1].matched;
                     });
}

// Adds the lines without the branches that do not hold, `lift` levels further out.
void add_branches(std::span<const Line> lines, const Holes& holes, size_t lift,
                  std::vector<Line>& kept) {
  static const std::regex kBranch(R"((el)?if (not )?hole\.\w+( and (not )?hole\.\w+)*:)");
  bool in_chain = false;
  bool has_held = false;
  for (auto line = lines.begin(), end = line; line != lines.end(); line = end) {
    end =
        std::find_if(line + 1, lines.end(), [&](const Line& x) { return x.depth <= line->depth; });
    in_chain = std::regex_match(line->text, kBranch) || (in_chain && line->text == "else:");
    if (line->text.starts_with("if ")) has_held = false;
    if (!in_chain) {
      kept.push_back({line->depth - lift, line->text});
      add_branches({line + 1, end}, holes, lift, kept);
    } else if (!has_held && holds(line->text, holes)) {
      has_held = true;
      add_branches({line + 1, end}, holes, lift + 1, kept);
    }
  }
}

// In one pass, so that a given text stays as it is.
std::string with_holes_filled(std::string rest, const Holes& holes) {
  static const std::regex kHole(R"(^hole\.(\w+)\(\)$|(, )?\*\*hole\.(\w+)|\bhole\.(\w+))");
  std::string filled;
  for (std::smatch hole; std::regex_search(rest, hole, kHole); rest = hole.suffix().str()) {
    const std::string name = hole.str(1) + hole.str(3) + hole.str(4);
    const std::string text = holes.contains(name) ? std::get<std::string>(holes.at(name)) : name;
    filled += hole.prefix().str() + (text.empty() ? "" : hole.str(2)) + text;
  }
  return filled + rest;
}

bool is_used(const std::string& import, const std::string& body) {
  return std::regex_search(body, std::regex("\\b" + import.substr(import.rfind(' ') + 1) + "\\b"));
}

}  // namespace

PythonSource fill_template(std::string_view text, const Holes& holes) {
  static const std::regex kAnnotations(R"(: Any\b| -> \w+(?=:$))");
  static const std::regex kDefault(R"(: Any = (\(\)|None)(?=[,)]))");
  constexpr std::string_view kQuotes = R"(""")";
  std::vector<Line> kept;
  add_branches(lines_in(text.substr(text.find(kQuotes, 1) + kQuotes.size())), holes, 0, kept);
  PythonSource source;
  size_t last_depth = 0;
  for (const auto& [depth, line] : kept) {
    if (depth == 0 && (line.starts_with("import ") || line.starts_with("from "))) {
      source.imports.insert(line);
      continue;
    }
    if (depth == 0 && !source.body.empty() && (last_depth > 0 || line.ends_with(':')))
      source.body += "\n\n";
    last_depth = depth;
    const std::string plain =
        std::regex_replace(std::regex_replace(line, kDefault, "=$1"), kAnnotations, "");
    for (const Line& part : lines_in(with_holes_filled(plain, holes))) {
      source.body += std::string((depth + part.depth) * kIndent, ' ') + part.text + "\n";
    }
  }
  std::erase_if(source.imports, [&](const std::string& x) {
    return x.ends_with(" as hole") || !is_used(x, source.body);
  });
  return source;
}

}  // namespace stridefuzz
