#include "fuzz/store/tables.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fmt/format.h>

#include "fuzz/os/errors.h"
#include "fuzz/store/encoding.h"
#include "fuzz/store/store.h"

namespace stridefuzz {
namespace {

// A folder may come from elsewhere, and this becomes a part of a path.
std::string checked_file_name(std::string name) {
  if (name.empty() || name == ".." || name.find('/') != std::string::npos)
    throw UsageError(fmt::format("{} is damaged: '{}' is no file's name", kStoreFileName, name));
  return name;
}

class Row {
 public:
  explicit Row(SQLite::Statement& query) : query_(query) {}

  std::string text(const char* column) const { return query_.getColumn(column).getString(); }
  int64_t integer(const char* column) const { return query_.getColumn(column).getInt64(); }
  uint64_t count(const char* column) const { return static_cast<uint64_t>(integer(column)); }
  double real(const char* column) const { return query_.getColumn(column).getDouble(); }
  Json json(const char* column) const { return Json::parse(text(column)); }

  std::string file_name(const char* column) const { return checked_file_name(text(column)); }

 private:
  SQLite::Statement& query_;
};

void for_each_row(SQLite::Database& database, const char* sql,
                  const std::function<void(const Row&)>& action) {
  for (SQLite::Statement query(database, sql); query.executeStep();) action(Row(query));
}

// A prepared statement as a function of its parameters.
auto statement(SQLite::Database& database, const char* sql) {
  return [query = std::make_shared<SQLite::Statement>(database, sql)](const auto&... values) {
    SQLite::bind(*query, values...);
    query->exec();
    query->reset();
  };
}

StoredRun run_in(const Row& row) {
  const Environment environment{.torch_version = row.text("torch"),
                                .device = row.text("device"),
                                .versions = row.json("versions")};
  return {row.text("id"),
          row.integer("round"),
          row.text("command"),
          std::stoull(row.text("seed")),
          row.real("started_at"),
          row.integer("is_finished") != 0,
          environment,
          row.json("counts")};
}

Record record_in(const Row& row) {
  Record record{.id = row.file_name("id"),
                .what = row.json("description"),
                .change = Json(row.text("change")),
                .changed_in = row.integer("changed_in"),
                .changed_on = row.text("changed_on"),
                .tested_in = row.integer("tested_in"),
                .failed_on = row.text("failed_on"),
                .remark = row.text("remark"),
                .found_at = row.real("found_at"),
                .first_seen_s = row.real("first_seen_s"),
                .patterns = row.json("patterns"),
                .is_accepted = row.integer("is_accepted") != 0,
                .link = row.text("link"),
                .note = row.text("note")};
  // A finding of an earlier release is one trigger, whose bug has yet to be located.
  if (record.what.triggers.empty()) record.what.triggers = {{record.id, record.what.op}};
  for (const Trigger& trigger : record.what.triggers) checked_file_name(trigger.id);
  return record;
}

void write_run_rows(SQLite::Database& database, const Contents& addition) {
  const auto add_environment = statement(
      database, "INSERT OR IGNORE INTO environments (torch, device, versions) VALUES (?, ?, ?)");
  const auto add_run = statement(database,
                                 "REPLACE INTO runs SELECT ?, ?, ?, ?, ?, ?, id, ? FROM "
                                 "environments WHERE torch = ? AND device = ? AND versions = ?");
  for (const StoredRun& run : addition.runs) {
    const Environment& where = run.environment;
    const std::string versions = dump(where.versions);
    add_environment(where.torch_version, where.device, versions);
    add_run(run.id, run.round, run.command, std::to_string(run.seed), run.started_at,
            run.is_finished ? 1 : 0, dump(run.counts), where.torch_version, where.device, versions);
  }
  const auto add_sample = statement(database, "REPLACE INTO samples VALUES (?, ?, ?, ?, ?)");
  for (const Sample& x : addition.samples) {
    add_sample(x.run, x.at, x.cpu_seconds, static_cast<int64_t>(x.cells),
               static_cast<int64_t>(x.pairs));
  }
}

void rename_findings(SQLite::Database& database, const Contents& addition) {
  for (const auto& [old_id, id] : addition.renamed) {
    statement(database,
              "INSERT INTO tallies SELECT origin, ?, measure, count FROM tallies WHERE subject = ? "
              "ON CONFLICT DO UPDATE SET count = count + excluded.count")(id, old_id);
    for (const char* deletion :
         {"DELETE FROM tallies WHERE subject = ?", "DELETE FROM files WHERE finding = ?",
          "DELETE FROM findings WHERE id = ?"})
      statement(database, deletion)(old_id);
  }
}

void write_job_rows(SQLite::Database& database, const Contents& addition) {
  const auto drop_job = statement(database, "DELETE FROM jobs WHERE id = ?");
  for (const std::string& id : addition.finished_jobs) drop_job(id);
  const auto add_job = statement(database, "REPLACE INTO jobs VALUES (?, ?)");
  for (const auto& [id, job] : addition.jobs) add_job(id, dump(job));
}

void write_finding_rows(SQLite::Database& database, const Contents& addition) {
  const auto add_record = statement(
      database, "REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const auto& [id, x] : addition.records) {
    add_record(id, dump(x.what), name_of(x.change), x.changed_in, x.changed_on, x.tested_in,
               x.failed_on, x.remark, x.found_at, x.first_seen_s, dump(x.patterns),
               x.is_accepted ? 1 : 0, x.link, x.note);
  }
  const auto drop_files = statement(database, "DELETE FROM files WHERE finding = ?");
  const auto add_file = statement(database, "INSERT INTO files VALUES (?, ?, CAST(? AS BLOB))");
  for (const auto& [id, files] : addition.files) {
    drop_files(id);
    for (const auto& [name, content] : files) add_file(id, name, content);
  }
}

void write_coverage_rows(SQLite::Database& database, const Contents& addition) {
  const auto add_tally = statement(database,
                                   "INSERT INTO tallies VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
                                   "SET count = excluded.count WHERE excluded.count > count");
  for (const auto& [key, count] : addition.tallies) {
    const auto& [origin, subject, measure] = key;
    add_tally(origin, subject, measure, static_cast<int64_t>(count));
  }
  const auto add_feature = statement(database, "INSERT OR IGNORE INTO features VALUES (?)");
  for (const uint64_t bits : addition.features) add_feature(static_cast<int64_t>(bits));
  const auto add_program = statement(database, "INSERT INTO corpus (program) VALUES (?)");
  for (const std::string& program : addition.corpus) add_program(program);
  statement(database, "DELETE FROM corpus WHERE number <= (SELECT max(number) FROM corpus) - ?")(
      static_cast<int64_t>(kCorpusSize));
}

}  // namespace

Contents read_tables(SQLite::Database& database) {
  Contents all;
  for_each_row(database,
               "SELECT runs.*, torch, device, versions FROM runs JOIN environments ON "
               "environments.id = environment ORDER BY round, started_at, runs.id",
               [&](const Row& row) { all.runs.push_back(run_in(row)); });
  for_each_row(database, "SELECT * FROM samples ORDER BY at", [&](const Row& row) {
    all.samples.push_back({row.text("run"), row.real("at"), row.real("cpu_seconds"),
                           row.count("cells"), row.count("pairs")});
  });
  for_each_row(database, "SELECT * FROM findings",
               [&](const Row& row) { all.records[row.text("id")] = record_in(row); });
  for_each_row(database, "SELECT * FROM files", [&](const Row& row) {
    all.files[row.file_name("finding")][row.file_name("name")] = row.text("content");
  });
  for_each_row(database, "SELECT * FROM tallies", [&](const Row& row) {
    all.tallies[{row.text("origin"), row.text("subject"), row.text("measure")}] =
        row.count("count");
  });
  for_each_row(database, "SELECT bits FROM features",
               [&](const Row& row) { all.features.push_back(row.count("bits")); });
  for_each_row(database, "SELECT program FROM corpus ORDER BY number",
               [&](const Row& row) { all.corpus.push_back(row.text("program")); });
  for_each_row(database, "SELECT * FROM jobs",
               [&](const Row& row) { all.jobs[row.file_name("id")] = row.json("description"); });
  return all;
}

void write_tables(SQLite::Database& database, const Contents& addition) {
  rename_findings(database, addition);
  write_job_rows(database, addition);
  write_run_rows(database, addition);
  write_finding_rows(database, addition);
  write_coverage_rows(database, addition);
}

}  // namespace stridefuzz
