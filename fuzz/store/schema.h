#pragma once

#include <array>
#include <cstdint>

namespace stridefuzz {

inline constexpr int32_t kStoreApplicationId = 0x53465A31;  // "SFZ1"

// Entry N takes a database from version N to version N + 1. A released entry never changes: add
// another, and keep a folder of the older version in tests/released.
inline constexpr std::array kMigrations{R"sql(
CREATE TABLE origin (id TEXT NOT NULL);
INSERT INTO origin VALUES (lower(hex(randomblob(8))));

CREATE TABLE environments (
  id INTEGER PRIMARY KEY,
  torch TEXT NOT NULL,
  device TEXT NOT NULL,
  versions TEXT NOT NULL,  -- A JSON list of lines.
  UNIQUE (torch, device, versions));

CREATE TABLE runs (
  id TEXT PRIMARY KEY,
  round INTEGER NOT NULL,
  command TEXT NOT NULL,
  seed TEXT NOT NULL,  -- It has 64 bits and no sign.
  started_at REAL NOT NULL,
  is_finished INTEGER NOT NULL,
  environment INTEGER NOT NULL REFERENCES environments,
  counts TEXT NOT NULL);  -- JSON, as in summary.json.

CREATE TABLE samples (
  run TEXT NOT NULL REFERENCES runs,
  at REAL NOT NULL,
  cpu_seconds REAL NOT NULL,
  cells INTEGER NOT NULL,
  pairs INTEGER NOT NULL,
  PRIMARY KEY (run, at)) WITHOUT ROWID;

CREATE TABLE findings (
  id TEXT PRIMARY KEY,
  description TEXT NOT NULL,  -- JSON, as in summary.json.
  change TEXT NOT NULL CHECK (change IN ('new', 'regressed', 'fixed')),
  changed_in INTEGER NOT NULL,
  changed_on TEXT NOT NULL,
  tested_in INTEGER NOT NULL,
  failed_on TEXT NOT NULL,
  remark TEXT NOT NULL,
  found_at REAL NOT NULL,
  first_seen_s REAL NOT NULL,
  patterns TEXT NOT NULL,  -- A JSON list of what follows match= in known.txt.
  is_accepted INTEGER NOT NULL,
  link TEXT NOT NULL,
  note TEXT NOT NULL);

CREATE TABLE files (
  finding TEXT NOT NULL REFERENCES findings,
  name TEXT NOT NULL,
  content BLOB NOT NULL,
  PRIMARY KEY (finding, name));

CREATE TABLE tallies (
  origin TEXT NOT NULL,
  subject TEXT NOT NULL,
  measure TEXT NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (origin, subject, measure)) WITHOUT ROWID;

CREATE TABLE features (bits INTEGER PRIMARY KEY);

CREATE TABLE corpus (number INTEGER PRIMARY KEY, program TEXT NOT NULL);
)sql",
                                        R"sql(
CREATE TABLE jobs (id TEXT PRIMARY KEY, description TEXT NOT NULL);  -- JSON.
)sql"};

inline constexpr int kStoreVersion = kMigrations.size();

}  // namespace stridefuzz
