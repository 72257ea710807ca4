#include "laws/table.h"

#include <boost/algorithm/string.hpp>

#include "program/program.h"

namespace stridefuzz::laws {
namespace {

using Table = std::map<std::string, Entry, std::less<>>;

Table make_table() {
  Table table;
  // Names are separated by spaces, and written as aten_schema_name() takes them.
  const auto add = [&](const Laws& cpu, const Laws& cuda, std::string_view names) {
    std::vector<std::string> ops;
    for (const std::string& op : boost::split(ops, names, boost::is_space()))
      table[aten_schema_name(op)] = {cpu, cuda};
  };
  // clang-format off
  //TABLE
  add({{&kContiguous}}, {{&kContiguous}}, "mm");
  // clang-format on
  return table;
}

}  // namespace

const Law* Laws::of(size_t result, size_t rank) const {
  if (of_results.empty() || (!ranks.empty() && std::ranges::count(ranks, rank) == 0))
    return nullptr;
  return of_results[std::min(result, of_results.size() - 1)];
}

std::string Laws::text() const {
  std::vector<std::string> names;
  for (const Law* law : of_results) names.push_back(law != nullptr ? law->name : "none");
  std::string text = names.empty() ? "none" : boost::join(names, "; then ");
  for (const size_t rank : ranks)
    text += (rank == ranks[0] ? ", at rank " : " or ") + std::to_string(rank);
  return text;
}

const Table& table() {
  static const Table kTable = make_table();
  return kTable;
}

}  // namespace stridefuzz::laws
