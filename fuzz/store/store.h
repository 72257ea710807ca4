#pragma once

#include <filesystem>
#include <memory>

#include "fuzz/store/contents.h"

namespace stridefuzz {

inline constexpr const char* kStoreFileName = "campaign.db";
inline constexpr size_t kCorpusSize = 2000;

// A campaign folder's database. Everything else in the folder can be written again from it. A
// failing disk throws EnvironmentError.
class Store {
 public:
  enum class Access : uint8_t {
    read,
    write,  // Makes the folder and the database, and keeps other writers out while it lives.
  };

  // Throws UsageError, having changed nothing, for a folder that is in use, is of a newer version,
  // or holds something else.
  Store(const std::filesystem::path& folder, Access access);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  // Tells this folder's tallies from those that are merged into it.
  const std::string& origin() const;
  Contents load() const;
  // All of it or nothing. It replaces runs and records with the same id, and a finding's files as a
  // whole. The oldest programs make way for new ones.
  void commit(const Contents& addition);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stridefuzz
