#include "fuzz/report/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/store/encoding.h"
#include "fuzz/store/finding_files.h"

namespace stridefuzz {
namespace {

Json json_of(const Summary& summary) {
  Json json{{"version", kSummaryFormatVersion},
            {"torch", summary.environment.torch_version},
            {"device", summary.environment.device},
            {"seed", summary.seed},
            {"round", summary.round}};
  json.update(static_cast<const Counts&>(summary));
  json["operators"]["exercised"] = summary.exercised_ops.size();
  json["coverage"] = {{"cells", summary.cells}, {"pairs", summary.pairs}};
  for (const char* list : {"findings", "fixed", "unconfirmed"}) json[list] = Json::array();
  for (const Record& record : summary.findings) {
    json[record.is_open() ? "findings" : "fixed"].push_back(summary_entry(record, summary.round));
  }
  for (const auto& [id, entry] : summary.unconfirmed)
    json["unconfirmed"].emplace_back(entry)["id"] = id;
  json["pending"] = summary.pending();
  json["waiting"] = Json::array();
  for (const auto& [id, job] : summary.waiting) {
    json["waiting"].push_back({{"symptom", job.symptom},
                               {"pipeline", job.pipeline},
                               {"finding", unless_empty(job.finding)},
                               {"program", pending_path(id, job.scenario.has_value())}});
  }
  json["lost_abilities"] = summary.lost_abilities;
  json["idle_pipelines"] = summary.idle_pipelines;
  json["changed_lines_not_run"] = summary.changed_lines_not_run;
  json["changed_files_not_watched"] = summary.changed_files_not_watched;
  json["inconclusive"] = summary.inconclusive;
  if (!summary.cases.empty()) json["cases"] = summary.cases;
  if (summary.command) json["command"] = summary.command;
  return json;
}

}  // namespace

size_t Summary::new_or_regressed() const {
  return std::ranges::count_if(findings,
                               [&](const Record& x) { return x.is_new_or_regressed_in(round); });
}

std::string why_pending(uint64_t hits) {
  return fmt::format("{} for triage; the next run in this folder goes on with that",
                     hits == 1 ? "1 hit still waits" : fmt::format("{} hits still wait", hits));
}

int Summary::exit_code() const {
  return new_or_regressed() > 0 ? kExitFindings
         : inconclusive.empty() ? kExitNothingNew
                                : kExitInconclusive;
}

void annotate(Record& record, const KnownFindings& known) {
  auto entry = known.find(record.id);
  // The file may have each of its triggers, as the findings of an earlier release.
  const auto is_listed = [&](const Trigger& x) {
    return known.contains(x.id) && known.at(x.id).triggers.empty();
  };
  if (entry == known.end() && std::ranges::all_of(record.what.triggers, is_listed))
    entry = known.find(record.what.triggers.at(0).id);
  record.is_accepted = entry != known.end();
  record.link = record.is_accepted ? entry->second.link : "";
  record.note = record.is_accepted ? entry->second.note : "";
}

void write_summary(const std::filesystem::path& folder, Summary summary,
                   const std::filesystem::path& within) {
  for (Record& record : summary.findings) {
    Record::Details& what = record.what;
    what.repro = within / what.repro;
    for (OptionalText* path : {&what.program, &what.witness, &what.issue, &what.cuda_repro}) {
      if (*path) *path = within / **path;
    }
  }
  for (auto& entry : summary.unconfirmed) entry.second.program = within / entry.second.program;
  write_file(folder / "summary.json", dump(json_of(summary), 2) + "\n");
  if (summary.matrix.empty()) return;
  std::string table;
  for (const auto& row : rows_of(summary.matrix, /*only_mismatches=*/false)) {
    table += fmt::format("{}\n", fmt::join(row, "\t"));
  }
  write_file(folder / "sweep.tsv", table);
}

std::vector<std::vector<std::string>> rows_of(const Matrix& matrix, bool only_mismatches) {
  std::vector<std::vector<std::string>> rows{{"operator", "pipeline", "phase"}};
  rows[0].insert(rows[0].end(), kLayoutClassNames.begin(), kLayoutClassNames.end());
  for (const auto& [key, cells] : matrix) {
    const auto& [op, pipeline, phase] = key;
    if (only_mismatches &&
        std::ranges::all_of(cells, [](const Cell& x) { return x.kinds.empty(); })) {
      continue;
    }
    rows.push_back({op, pipeline, name_of(phase)});
    for (const Cell& cell : cells) rows.back().push_back(cell.text());
  }
  return rows;
}

}  // namespace stridefuzz
