#include "fuzz/os/machine.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <vector>

namespace stridefuzz {
namespace {

struct Usage {
  int parent = 0;
  int64_t ticks = 0;  // Its own, and those of the children that it has reaped.
  int64_t resident_pages = 0;
};

// The fields are numbered as in proc(5). The second is a name that may hold spaces.
Usage usage_of(int pid) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line);
  std::istringstream after_name(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(after_name), {});
  if (fields.size() < 22) return {};
  const auto field = [&](size_t number) { return std::stoll(fields[number - 3]); };
  return {static_cast<int>(field(4)), field(14) + field(15) + field(16) + field(17), field(24)};
}

}  // namespace

double cpu_seconds() {
  std::multimap<int, std::pair<int, int64_t>> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const Usage usage = usage_of(std::stoi(name));
    children.emplace(usage.parent, std::pair(std::stoi(name), usage.ticks));
  }
  int64_t ticks = usage_of(getpid()).ticks;
  for (std::vector<int> parents{getpid()}; !parents.empty();) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      parents.push_back(child->second.first);
      ticks += child->second.second;
    }
  }
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

int64_t resident_megabytes(int pid) {
  return usage_of(pid).resident_pages * sysconf(_SC_PAGESIZE) >> 20;
}

}  // namespace stridefuzz
