#pragma once

#include <SQLiteCpp/Database.h>

#include "fuzz/store/contents.h"

// Between Contents and the rows of schema.h. The caller holds a transaction.
namespace stridefuzz {

Contents read_tables(SQLite::Database& database);
void write_tables(SQLite::Database& database, const Contents& addition);

}  // namespace stridefuzz
