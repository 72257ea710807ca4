#include <boost/algorithm/string/replace.hpp>

#include "fuzz/report/law_groups.h"
#include "fuzz/report/page.h"
#include "fuzz/report/report.h"
#include "fuzz/store/encoding.h"
#include "generators/op_table.h"
#include "program/build_info.h"

// The page gets its facts as JSON, and page.js puts them in as text.
namespace stridefuzz {
namespace {

constexpr size_t kMostSourceBytes = 20'000;
constexpr size_t kMostPoints = 600;

Json source_at(const std::string& path, const Files& files) {
  const auto file = files.find(std::filesystem::path(path).filename());
  if (file == files.end()) return nullptr;
  const std::string& text = file->second;
  return text.size() <= kMostSourceBytes
             ? text
             : text.substr(0, kMostSourceBytes) + "\n# The rest is in " + path;
}

Json findings_of(const Contents& all) {
  Json findings = Json::array();
  for (const Record& record : all.listed(all.last_round())) {
    const Record::Details& what = record.what;
    const Files& files = all.files.at(record.id);
    Json& entry = findings.emplace_back(summary_entry(record, all.last_round()));
    entry["repro_source"] = source_at(what.repro, files);
    entry["witness_source"] =
        what.witness == what.repro ? nullptr : source_at(what.witness.value_or(""), files);
  }
  return findings;
}

Json groups_of(const Contents& all) {
  Json groups = Json::array();
  for (const LawGroup& group : law_groups(all.listed(all.last_round()))) {
    std::vector<std::string> ids;
    std::ranges::transform(group.records, std::back_inserter(ids), &Record::id);
    groups.push_back({{"title", group.title}, {"path", group.path}, {"ids", ids}});
  }
  return groups;
}

Json runs_of(const Contents& all) {
  Json runs = Json::array();
  for (const StoredRun& run : all.runs) {
    runs.push_back({{"round", run.round},
                    {"command", run.command},
                    {"seed", std::to_string(run.seed)},
                    {"started_at", run.started_at},
                    {"finished", run.is_finished},
                    {"torch", run.environment.torch_version},
                    {"device", run.environment.device},
                    {"versions", run.environment.versions},
                    {"programs", run.counts.programs},
                    {"cpu_seconds", run.counts.cpu_seconds}});
  }
  return runs;
}

// Shards run side by side, so a moment's CPU time is the sum of theirs, and its coverage is at
// least the greatest.
Json timeline_of(const Contents& all) {
  std::vector<double> found_at;
  found_at.reserve(all.records.size());
  for (const auto& entry : all.records) found_at.push_back(entry.second.found_at);
  std::ranges::sort(found_at);
  Json points = Json::array();
  std::map<std::string, double> spent;
  Sample sum;
  for (size_t i = 0; i < all.samples.size(); ++i) {
    const Sample& sample = all.samples[i];
    sum.cpu_seconds += sample.cpu_seconds - std::exchange(spent[sample.run], sample.cpu_seconds);
    sum.cells = std::max(sum.cells, sample.cells);
    sum.pairs = std::max(sum.pairs, sample.pairs);
    if ((all.samples.size() - 1 - i) % (all.samples.size() / kMostPoints + 1) != 0) continue;
    points.push_back({{"cpu_seconds", sum.cpu_seconds},
                      {"causes", std::ranges::upper_bound(found_at, sample.at) - found_at.begin()},
                      {"cells", sum.cells},
                      {"pairs", sum.pairs}});
  }
  return points;
}

}  // namespace

std::string to_html(const Contents& all, const std::string& name) {
  OperatorReach reach = all.reach();
  for (const std::string& op : table_op_names()) reach.try_emplace(op);
  std::string facts = dump({{"name", name},
                            {"version", kVersion},
                            {"round", all.last_round()},
                            {"counts", all.counts_in(all.last_round())},
                            {"pending", all.pending()},
                            {"runs", runs_of(all)},
                            {"findings", findings_of(all)},
                            {"groups", groups_of(all)},
                            {"layouts", kLayoutClassNames},
                            {"reach", reach},
                            {"timeline", timeline_of(all)}});
  // Inside a script element, only this character can mean anything to HTML.
  boost::replace_all(facts, "<", "\\u003c");
  std::string page(embedded::page_html);
  boost::replace_first(page, "{{style}}", embedded::page_css);
  boost::replace_first(page, "{{script}}", embedded::page_js);
  return boost::replace_first_copy(page, "{{facts}}", facts);
}

}  // namespace stridefuzz
