#include "fuzz/store/encoding.h"

#include <fmt/format.h>

namespace stridefuzz {
namespace {

OrderedJson json_of(const std::optional<Place>& place) {
  if (!place) return nullptr;
  return {{"file", place->file}, {"line", place->line}, {"function", place->function}};
}

std::optional<Place> place_in(const OrderedJson& json) {
  if (json.is_null()) return std::nullopt;
  return Place{json.at("file"), json.at("line"), json.at("function")};
}

OrderedJson json_of(const std::optional<FailureRate>& rate) {
  if (!rate) return nullptr;
  return {{"failures", rate->failures}, {"tries", rate->tries}};
}

std::optional<FailureRate> rate_in(const OrderedJson& json) {
  if (json.is_null()) return std::nullopt;
  return FailureRate{json.at("failures"), json.at("tries")};
}

OrderedJson json_of(const std::vector<NamedLayout>& layouts) {
  OrderedJson json = OrderedJson::array();
  for (const auto& [name, geometry] : layouts) {
    json.push_back({{"name", name},
                    {"sizes", geometry.sizes},
                    {"strides", geometry.strides},
                    {"offset", geometry.offset},
                    {"class", kLayoutClassNames.at(static_cast<size_t>(class_of(geometry)))}});
  }
  return json;
}

std::vector<NamedLayout> layouts_in(const OrderedJson& json) {
  std::vector<NamedLayout> layouts;
  for (const OrderedJson& x : json) {
    layouts.push_back({x.at("name"), {x.at("sizes"), x.at("strides"), x.at("offset")}});
  }
  return layouts;
}

Severity severity_named(const std::string& name) {
  for (const Severity severity :
       {Severity::crash, Severity::wrong_values, Severity::error, Severity::caveat}) {
    if (name == name_of(severity)) return severity;
  }
  return Severity::metadata;
}

}  // namespace

OrderedJson or_null(const std::string& text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}

OrderedJson encode(const Description& what) {
  return {
      {"title", what.title},
      {"pipeline", what.pipeline},
      {"dynamic", what.dynamic},
      {"phase", what.phase},
      {"kind", what.kind},
      {"op", or_null(what.op)},
      {"ops", what.calls},
      {"expected", what.expected},
      {"actual", what.actual},
      {"repro", what.repro},
      {"program", or_null(what.program)},
      {"witness", or_null(what.witness)},
      {"issue", or_null(what.issue)},
      {"caveat", what.caveat},
      {"severity", name_of(what.severity)},
      {"stage", what.stage},
      {"rule", json_of(what.rule)},
      {"raised_at", json_of(what.raised_at)},
      {"condition", or_null(what.condition)},
      {"first_backend", or_null(what.first_backend)},
      {"flaky", json_of(what.flaky)},
      {"minimising", {{"checks", what.minimising.checks}, {"seconds", what.minimising.seconds}}},
      {"device", what.device},
      {"inputs", json_of(what.inputs)},
      {"results", json_of(what.results)}};
}

Description decode_description(const OrderedJson& json) {
  const auto text = [&](const char* key) {
    return json.at(key).is_null() ? "" : json.at(key).get<std::string>();
  };
  return {.title = text("title"),
          .pipeline = text("pipeline"),
          .dynamic = json.at("dynamic"),
          .phase = text("phase"),
          .kind = text("kind"),
          .op = text("op"),
          .calls = json.at("ops"),
          .expected = text("expected"),
          .actual = text("actual"),
          .repro = text("repro"),
          .program = text("program"),
          .witness = text("witness"),
          .issue = text("issue"),
          .caveat = json.at("caveat"),
          .severity = severity_named(text("severity")),
          .stage = text("stage"),
          .rule = place_in(json.at("rule")),
          .raised_at = place_in(json.at("raised_at")),
          .condition = text("condition"),
          .first_backend = text("first_backend"),
          .flaky = rate_in(json.at("flaky")),
          .minimising = {json.at("minimising").at("checks"), json.at("minimising").at("seconds")},
          .device = text("device"),
          .inputs = layouts_in(json.at("inputs")),
          .results = layouts_in(json.at("results"))};
}

OrderedJson encode(const Counts& counts) {
  OrderedJson json{{"programs", counts.programs},
                   {"valid", counts.valid},
                   {"nodes", counts.nodes},
                   {"unrepeatable", counts.unrepeatable},
                   {"programs_digest", fmt::format("{:016x}", counts.programs_digest)},
                   {"cpu_seconds", counts.cpu_seconds},
                   {"operators", {{"missing", counts.missing_ops}}},
                   {"pipelines", OrderedJson::object()},
                   {"known", OrderedJson::array()},
                   {"known_seconds", counts.known_seconds}};
  for (const auto& [label, tally] : counts.pipelines) {
    json["pipelines"][label] = {{"compared", tally.compared},
                                {"refused", tally.refused},
                                {"skipped", tally.skipped},
                                {"calls", tally.calls}};
  }
  for (const auto& [id, met] : counts.known) {
    json["known"].push_back(
        {{"id", id}, {"link", or_null(met.link)}, {"note", met.note}, {"hits", met.hits}});
  }
  return json;
}

Counts decode_counts(const OrderedJson& json) {
  Counts counts{
      .programs = json.at("programs"),
      .valid = json.at("valid"),
      .nodes = json.at("nodes"),
      .unrepeatable = json.at("unrepeatable"),
      .programs_digest = std::stoull(json.at("programs_digest").get<std::string>(), nullptr, 16),
      .cpu_seconds = json.at("cpu_seconds"),
      .known_seconds = json.at("known_seconds"),
      .missing_ops = json.at("operators").at("missing")};
  for (const auto& [label, x] : json.at("pipelines").items()) {
    counts.pipelines[label] = {x.at("compared"), x.at("refused"), x.at("skipped"), x.at("calls")};
  }
  for (const OrderedJson& x : json.at("known")) {
    counts.known[x.at("id")] = {x.at("link").is_null() ? "" : x.at("link"), x.at("note"),
                                x.at("hits")};
  }
  return counts;
}

OrderedJson encode(const Record& record, int64_t round) {
  OrderedJson json{{"id", record.id},
                   {"status", name_of(record.standing_in(round))},
                   {"since", {{"round", record.changed_in}, {"torch", record.changed_on}}},
                   {"tested", record.tested_in == round},
                   {"remark", or_null(record.remark)}};
  json.update(encode(record.what));
  json.update({{"first_seen_s", record.first_seen_s},
               {"hits", record.hits},
               {"link", or_null(record.link)},
               {"note", or_null(record.note)}});
  return json;
}

}  // namespace stridefuzz
