#include "fuzz/store/reached.h"

#include <fstream>

#include "program/json.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

constexpr size_t kMostProgramsOfFunction = 12;

}  // namespace

ReachedFunctions::ReachedFunctions(const std::filesystem::path& folder)
    : file_(folder / "reached.jsonl") {
  std::ifstream file(file_);
  for (std::string line; std::getline(file, line);) try {
      const Json entry = Json::parse(line);
      const auto functions = entry.at("functions").get<std::set<std::string>>();
      programs_.push_back(entry.at("program"));
      for (const std::string& x : functions) by_function_[x].push_back(programs_.size() - 1);
    } catch (const Json::exception&) {
      continue;  // A run was killed while it wrote this line.
    }
}

void ReachedFunctions::add(const Program& program, const std::set<std::string>& functions) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> wanted;
  for (const std::string& function : functions) {
    std::vector<size_t>& own = by_function_[function];
    if (own.size() >= kMostProgramsOfFunction) continue;
    own.push_back(programs_.size());
    wanted.push_back(function);
  }
  if (wanted.empty()) return;
  programs_.push_back(to_text(program));
  std::ofstream(file_, std::ios::app)
      << "\n" + dump({{"program", programs_.back()}, {"functions", wanted}});
}

std::vector<Program> ReachedFunctions::programs_for(const std::set<std::string>& functions) const {
  const std::lock_guard lock(mutex_);
  std::set<size_t, std::greater<>> numbers;
  for (const std::string& function : functions) {
    if (const auto own = by_function_.find(function); own != by_function_.end())
      numbers.insert(own->second.begin(), own->second.end());
  }
  std::vector<Program> programs;
  for (const size_t number : numbers) try {
      programs.push_back(parse_program(programs_[number]));
    } catch (const ParseError&) {
      continue;  // A later stridefuzz has written it.
    }
  return programs;
}

}  // namespace stridefuzz
