#include "fuzz/summary.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace stridefuzz {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson json_of(const Reported& reported) {
  const Finding& finding = reported.finding;
  return {{"id", finding.id()},
          {"title", finding.title},
          {"pipeline", finding.target.pipeline->name},
          {"dynamic", finding.target.dynamic},
          {"phase", name_of(finding.phase)},
          {"kind", name_of(finding.cause.kind)},
          {"op", finding.cause.op.empty() ? OrderedJson() : OrderedJson(finding.cause.op)},
          {"ops", finding.program.calls.size()},
          {"expected", finding.evidence.eager},
          {"actual", finding.evidence.traced},
          {"repro", reported.repro},
          {"program", reported.program.empty() ? OrderedJson() : OrderedJson(reported.program)},
          {"witness", nullptr},
          {"caveat", finding.caveat},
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
      {"unconfirmed", OrderedJson::array()}};
  for (const auto& [name, tally] : summary.pipelines) {
    json["pipelines"][name] = {
        {"compared", tally.compared}, {"refused", tally.refused}, {"skipped", tally.skipped}};
  }
  for (const Reported& reported : summary.findings) json["findings"].push_back(json_of(reported));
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
