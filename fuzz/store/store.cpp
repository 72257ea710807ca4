#include "fuzz/store/store.h"

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/format.h>
#include <sqlite3.h>

#include <boost/interprocess/sync/file_lock.hpp>
#include <fstream>

#include "fuzz/os/errors.h"
#include "fuzz/store/schema.h"
#include "fuzz/store/tables.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

constexpr int kBusyMilliseconds = 30'000;

template <typename Action>
auto naming_failures(const fs::path& file, const Action& action) {
  try {
    return action();
  } catch (const SQLite::Exception& error) {
    const std::string message = fmt::format("{}: {}", file.string(), error.what());
    if (error.getErrorCode() == SQLITE_NOTADB || error.getErrorCode() == SQLITE_CORRUPT) {
      throw UsageError(message);
    }
    throw EnvironmentError(message);
  }
}

int version_of(SQLite::Database& database) {
  const int version = database.execAndGet("PRAGMA user_version");
  const bool is_empty = database.execAndGet("SELECT count(*) FROM sqlite_master").getInt() == 0;
  if (version < 0 ||
      (!is_empty && database.execAndGet("PRAGMA application_id").getInt() != kStoreApplicationId)) {
    throw UsageError(database.getFilename() + ": this is not a database of stridefuzz");
  }
  if (version > kStoreVersion) {
    throw UsageError(fmt::format(
        "{}: a newer stridefuzz wrote it, in format version {}; this one reads up to version {}",
        database.getFilename(), version, kStoreVersion));
  }
  return version;
}

void migrate(SQLite::Database& database) {
  if (version_of(database) == kStoreVersion) return;
  database.exec("BEGIN IMMEDIATE");
  for (int version = version_of(database); version < kStoreVersion; ++version) {
    database.exec(kMigrations.at(version));
  }
  database.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                            kStoreApplicationId, kStoreVersion));
}

// The system drops the lock when its process ends, in whatever way.
boost::interprocess::file_lock lock_folder(const fs::path& folder) {
  const fs::path file = folder / ".lock";
  if (!std::ofstream(file, std::ios::app)) {
    throw UsageError(fmt::format("--out {}: {}", folder.string(), std::strerror(errno)));
  }
  boost::interprocess::file_lock lock(file.c_str());
  if (!lock.try_lock()) {
    throw UsageError(fmt::format("--out {}: another stridefuzz is using it", folder.string()));
  }
  return lock;
}

}  // namespace

struct Store::State {
  fs::path file;
  boost::interprocess::file_lock lock;
  std::optional<SQLite::Database> database;
  std::string origin;
};

Store::Store(const fs::path& folder, Access access) : state_(std::make_unique<State>()) {
  // SQLite could take a name that starts with "file:" for a URI.
  const fs::path& file = state_->file = fs::absolute(folder / kStoreFileName);
  // Even a reader may have to roll back what a killed writer left. The journal is SQLite's default
  // one, since a write-ahead log does not work on a network file system.
  const auto open = [&](int flags) {
    state_->database.emplace(file.string(), SQLite::OPEN_READWRITE | flags, kBusyMilliseconds);
  };
  naming_failures(file, [&] {
    std::error_code error;
    if (fs::exists(file, error)) {
      open(0);
      version_of(*state_->database);
    } else if (access == Access::read) {
      throw UsageError(fmt::format("{}: not a campaign's folder: it has no {}", folder.string(),
                                   kStoreFileName));
    } else if (fs::create_directories(folder, error); error) {
      throw UsageError(fmt::format("--out {}: {}", folder.string(), error.message()));
    }
    if (access == Access::write) state_->lock = lock_folder(folder);
    if (!state_->database) open(SQLite::OPEN_CREATE);
    // A folder that is only read stays one that the release which wrote it can open.
    if (access == Access::read && version_of(*state_->database) < kStoreVersion) {
      SQLite::Database copy(":memory:", SQLite::OPEN_READWRITE);
      SQLite::Backup(copy, *state_->database).executeStep();
      state_->database = std::move(copy);
    }
    migrate(*state_->database);
    state_->origin = state_->database->execAndGet("SELECT id FROM origin").getString();
  });
}

Store::~Store() = default;

const std::string& Store::origin() const { return state_->origin; }

Contents Store::load() const {
  return naming_failures(state_->file, [&] {
    const SQLite::Transaction one_view(*state_->database);
    Contents all = read_tables(*state_->database);
    all.origin = origin();
    const bool has_foreign_run = std::ranges::any_of(
        all.runs, [&](const StoredRun& run) { return !run.id.starts_with(origin()); });
    for (auto& [id, record] : all.records) {
      record.what.merged = record.what.merged.value_or(has_foreign_run);
      rank_stored(record.what, all.files[id]);
    }
    return all;
  });
}

void Store::commit(const Contents& addition) {
  naming_failures(state_->file, [&] {
    SQLite::Transaction transaction(*state_->database);
    write_tables(*state_->database, addition);
    transaction.commit();
  });
}

}  // namespace stridefuzz
