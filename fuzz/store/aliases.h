#pragma once

#include <map>
#include <string>

#include "oracle/blame/cause.h"

namespace stridefuzz {

// By an id of today, each under which an earlier release reported the same cause. A cause that is
// split has an entry for each part. Only tests add to it while running.
// An entry reads {"roll-stride-half", "roll-stride"}.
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

// Release f0a9018 did not name the pass, and named every overload and need.
inline Cause as_first_released(Cause cause) {
  cause.pass.reset();
  cause.names_overload = cause.names_needs = true;
  return cause;
}

// Nothing if that makes no difference.
inline std::optional<std::string> first_released_id(Cause cause) {
  const std::string id = id_of(cause);
  cause = as_first_released(cause);
  return id_of(cause) == id ? std::nullopt : std::optional(id_of(cause));
}

// Nor the device. So this is an alias only in what is known to come from a GPU.
inline Cause without_device(Cause cause) {
  cause.on_cuda = false;
  return cause;
}

template <typename IsStored>
std::string stored_id(const Cause& cause, const IsStored& is_stored) {
  std::string id = stored_id(id_of(cause), is_stored);
  const std::string earlier = stored_id(first_released_id(cause).value_or(id), is_stored);
  return !is_stored(id) && is_stored(earlier) ? earlier : id;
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
