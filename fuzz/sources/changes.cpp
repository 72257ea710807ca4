#include "fuzz/sources/changes.h"

#include <fmt/format.h>

#include <fstream>
#include <regex>

#include "fuzz/os/errors.h"
#include "generators/op_table.h"
#include "program/device.h"

namespace stridefuzz {
namespace {

// Longer lines are data, and std::regex recurses for each character.
constexpr size_t kLongestLineRead = 400;

// Follows which function each line of one file's hunks is in.
class HunkReader {
 public:
  HunkReader(Changes& changes, std::string file)
      : changes_(changes), file_(std::move(file)), is_python_(file_.ends_with(".py")) {}

  // A hunk's heading names the last definition before it.
  void begin_hunk(const std::string& heading, int64_t first_line) {
    line_ = first_line;
    function_.clear();
    is_decorator_changed_ = false;
    note_definition(heading);
  }

  void read(char mark, const std::string& text) {
    static const std::string kPackage = "torch/";
    const bool is_changed = mark != ' ';
    if (is_changed && is_python_ && file_.starts_with(kPackage))
      changes_.lines[file_.substr(kPackage.size())].insert(line_);
    line_ += mark == '-' ? 0 : 1;
    static const std::regex kOperator(R"(\baten(?:\.|::)(\w+))");
    if (text.find_first_not_of(" \t") == std::string::npos) return;
    for (std::sregex_iterator op(text.begin(), text.end(), kOperator), end; is_changed && op != end;
         ++op)
      changes_.ops.insert(op->str(1));
    if (is_python_ && text.starts_with('@')) {
      is_decorator_changed_ = is_decorator_changed_ || is_changed;
      return;
    }
    const bool begins = note_definition(text);
    if (is_changed || (begins && std::exchange(is_decorator_changed_, false)))
      (is_python_ ? changes_.python : changes_.native).insert({file_, function_});
  }

 private:
  bool note_definition(const std::string& text) {
    static const std::regex kPython(R"(^(?:async )?(?:def|class) (\w+))");
    static const std::regex kNative(
        R"(^(?:- \w+: |TORCH_\w+_FUNC\d?\(|[A-Za-z_][^=;(]*?\b)(\w+)(?:\.\w+)?[(),])");
    std::smatch found;
    if (!std::regex_search(text, found, is_python_ ? kPython : kNative)) return false;
    function_ = found[1];
    return true;
  }

  Changes& changes_;
  const std::string file_;
  const bool is_python_;
  std::string function_;
  int64_t line_ = 0;  // In the new file.
  bool is_decorator_changed_ = false;
};

// From "torch/" or "aten/" on. Empty for a file that is not PyTorch's own code.
std::string source_file(const std::string& heading) {
  static const std::regex kPath(
      R"((?:^|[ /"])((?:torch|aten|c10|tools/autograd)/[^\t"]*\.(?:py|cpp|h|cu|cuh|yaml))\b)");
  std::smatch found;
  return std::regex_search(heading, found, kPath) ? found.str(1) : "";
}

// A kernel is named after its operator, as roll_cpu and upsample_nearest2d_kernel_impl are.
std::vector<std::string> ops_behind(std::string function) {
  for (size_t end = function.size(); end != std::string::npos && end > 0;
       end = function.rfind('_')) {
    function.resize(end);
    if (auto ops = ops_matching(function); !ops.empty()) return ops;
  }
  return {};
}

}  // namespace

Changes read_changes(const std::filesystem::path& diff) {
  static const std::regex kHunk(R"(^@@ -\d+(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*))");
  std::ifstream file(diff, std::ios::binary);
  if (!file || std::filesystem::is_directory(diff))
    throw UsageError(fmt::format("{}: cannot read this file", diff.string()));
  Changes changes;
  std::optional<HunkReader> reader;
  bool has_hunk = false;
  int64_t lines_left = 0;  // Of both sides.
  for (std::string line; std::getline(file, line);) {
    line.resize(std::min(line.size() - (line.ends_with('\r') ? 1 : 0), kLongestLineRead));
    std::smatch hunk;
    if (std::regex_match(line, hunk, kHunk)) {
      has_hunk = true;
      lines_left =
          (hunk[1].matched ? std::stoll(hunk[1]) : 1) + (hunk[3].matched ? std::stoll(hunk[3]) : 1);
      if (reader) reader->begin_hunk(hunk[4], std::stoll(hunk[2]));
    } else if (lines_left > 0 && !line.starts_with('\\') && !line.starts_with("diff ")) {
      const bool is_changed = line.starts_with('+') || line.starts_with('-');
      lines_left -= is_changed ? 1 : 2;
      if (reader) reader->read(is_changed ? line[0] : ' ', line.empty() ? "" : line.substr(1));
    } else if (line.starts_with("+++ ")) {
      reader.reset();
      if (const std::string path = source_file(line); !path.empty()) reader.emplace(changes, path);
    } else {
      lines_left = line.starts_with('\\') ? lines_left : 0;
    }
  }
  if (!has_hunk) throw UsageError(fmt::format("{}: this is no unified diff", diff.string()));
  return changes;
}

Dependents dependents_of(const Changes& changes, PythonRunner& runner) {
  const Json reply = runner.reply_to(
      "dependents",
      {{"places", changes.python}, {"device", tensor_device(runner.environment().device)}});
  Dependents found{.patterns = reply.at("patterns"), .unmet = reply.at("unmet")};
  std::set<std::string> names = reply.at("ops");
  names.insert(changes.ops.begin(), changes.ops.end());
  for (const std::string& name : names)
    std::ranges::move(ops_matching(name), std::inserter(found.ops, found.ops.end()));
  for (const CodePlace& place : changes.native) {
    const std::vector<std::string> ops = ops_behind(place[1]);
    if (ops.empty()) found.unmet.insert(place);
    found.ops.insert(ops.begin(), ops.end());
  }
  return found;
}

}  // namespace stridefuzz
