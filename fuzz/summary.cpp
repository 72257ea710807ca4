#include "fuzz/summary.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace stridefuzz {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson or_null(const std::string& text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}

OrderedJson json_of(const std::optional<Place>& place) {
  if (!place) return nullptr;
  return {{"file", place->file}, {"line", place->line}, {"function", place->function}};
}

OrderedJson json_of(const std::optional<FailureRate>& rate) {
  if (!rate) return nullptr;
  return {{"failures", rate->failures}, {"tries", rate->tries}};
}

OrderedJson json_of(const Reported& reported) {
  const Finding& finding = reported.finding;
  return {{"id", finding.id()},
          {"title", finding.title},
          {"pipeline", finding.target.pipeline->name},
          {"dynamic", finding.target.dynamic},
          {"phase", name_of(finding.phase)},
          {"kind", name_of(finding.cause.kind)},
          {"op", or_null(finding.cause.op)},
          {"ops", finding.program.calls.size()},
          {"expected", finding.evidence.eager},
          {"actual", finding.evidence.traced},
          {"repro", reported.repro},
          {"program", or_null(reported.program)},
          {"witness", or_null(reported.witness)},
          {"issue", or_null(reported.issue)},
          {"caveat", finding.rests_on_caveat()},
          {"severity", name_of(finding.severity())},
          {"stage", finding.stage},
          {"rule", json_of(finding.rule)},
          {"raised_at", json_of(finding.evidence.raised_at)},
          {"condition", or_null(finding.condition)},
          {"first_backend", or_null(finding.first_backend)},
          {"flaky", json_of(finding.flaky)},
          {"first_seen_s", reported.first_seen_s},
          {"hits", reported.hits}};
}

}  // namespace

std::string to_json(const Summary& summary) {
  OrderedJson json{
      {"version", kSummaryFormatVersion},
      {"torch", summary.environment.torch_version},
      {"device", summary.environment.device},
      {"seed", summary.seed},
      {"programs", summary.programs},
      {"valid", summary.valid},
      {"nodes", summary.nodes},
      {"unrepeatable", summary.unrepeatable},
      {"programs_digest", fmt::format("{:016x}", summary.programs_digest)},
      {"cpu_seconds", summary.cpu_seconds},
      {"coverage", {{"cells", summary.cells}, {"pairs", summary.pairs}}},
      {"operators",
       {{"exercised", summary.exercised_ops.size()}, {"missing", summary.missing_ops}}},
      {"pipelines", OrderedJson::object()},
      {"findings", OrderedJson::array()},
      {"known", OrderedJson::array()},
      {"known_seconds", summary.known_seconds},
      {"unconfirmed", OrderedJson::array()}};
  for (const auto& [name, tally] : summary.pipelines) {
    json["pipelines"][name] = {
        {"compared", tally.compared}, {"refused", tally.refused}, {"skipped", tally.skipped}};
  }
  for (const Reported& reported : summary.findings) json["findings"].push_back(json_of(reported));
  for (const auto& [id, entry] : summary.known) {
    json["known"].push_back(
        {{"id", id}, {"link", or_null(entry.link)}, {"note", entry.note}, {"hits", entry.hits}});
  }
  for (const auto& [id, entry] : summary.unconfirmed) {
    json["unconfirmed"].push_back(
        {{"id", id}, {"reason", entry.reason}, {"program", entry.program}});
  }
  for (const CaseResult& result : summary.cases) {
    json["cases"].push_back({{"file", result.file},
                             {"pipeline", result.pipeline},
                             {"status", name_of(result.status)},
                             {"findings", result.findings}});
  }
  return json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
}

}  // namespace stridefuzz
