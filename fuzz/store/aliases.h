#pragma once

#include <map>
#include <string>

namespace stridefuzz {

// By an id of today, each under which an earlier release reported the same cause. A cause that is
// split has an entry for each part. Only tests add to it while running.
// No id has changed since release f0a9018. An entry reads {"roll-stride-half", "roll-stride"}.
inline std::multimap<std::string, std::string> id_aliases{};

// The id under which a known file, a database or a program has the cause; else `id` itself.
template <typename IsStored>
std::string stored_id(const std::string& id, const IsStored& is_stored) {
  if (is_stored(id)) return id;
  for (auto [alias, end] = id_aliases.equal_range(id); alias != end; ++alias) {
    if (is_stored(alias->second)) return alias->second;
  }
  return id;
}

template <typename ById>
std::string id_among(const std::string& id, const ById& stored) {
  return stored_id(id, [&](const std::string& other) { return stored.contains(other); });
}

template <typename ById>
bool is_among(const std::string& id, const ById& stored) {
  return stored.contains(id_among(id, stored));
}

}  // namespace stridefuzz
