#include "fuzz/store/encoding.h"

#include <fmt/format.h>

namespace stridefuzz {

void to_json(Json& to, const NamedLayout& layout) {
  to = layout.geometry;
  to["name"] = layout.name;
  to["class"] = kLayoutClassNames.at(static_cast<size_t>(class_of(layout.geometry)));
}

void from_json(const Json& from, NamedLayout& layout) { layout = {from.at("name"), from}; }

void to_json(Json& to, const Counts& counts) {
  to = static_cast<const Totals&>(counts);
  to["programs_digest"] = fmt::format("{:016x}", counts.programs_digest);
  to["operators"]["missing"] = counts.missing_ops;
  to["code"] = counts.code;
  to["checked"] = counts.checked;
  to["kernels"] = counts.kernels;
  to["known"] = Json::array();
  for (const auto& [id, met] : counts.known) to["known"].emplace_back(met)["id"] = id;
  to["sources"] = Json::array();
  for (const auto& [name, tally] : counts.sources) to["sources"].emplace_back(tally)["name"] = name;
  to["not_compared"] = Json::array();
  for (const auto& [key, entry] : counts.not_compared) {
    const auto& [pipeline, reason, kind] = key;
    to["not_compared"].emplace_back(entry).update({{"pipeline", pipeline},
                                                   {"reason", reason},
                                                   {"kind", unless_empty(kind)},
                                                   {"meaning", meaning_of(reason)}});
  }
}

void from_json(const Json& from, Counts& counts) {
  from_json(from, static_cast<Totals&>(counts));
  counts.programs_digest = std::stoull(from.at("programs_digest").get<std::string>(), nullptr, 16);
  from.at("operators").at("missing").get_to(counts.missing_ops);
  from.value("code", Json()).get_to(counts.code);
  from.value("checked", Json::array()).get_to(counts.checked);
  from.value("kernels", Json::array()).get_to(counts.kernels);
  for (const Json& met : from.at("known")) met.get_to(counts.known[met.at("id")]);
  for (const Json& tally : from.value("sources", Json::array()))
    tally.get_to(counts.sources[tally.at("name")]);
  for (const Json& entry : from.value("not_compared", Json::array())) {
    const std::string kind = entry.at("kind").get<OptionalText>().value_or("");
    NotCompared& uses =
        counts.not_compared[{entry.at("pipeline"), current_reason(entry.at("reason")), kind}];
    const uint64_t under_other_name = uses.count;
    entry.get_to(uses).count += under_other_name;
  }
}

Json summary_entry(const Record& record, int64_t round) {
  Json json = record.what;
  json.update({{"id", record.id},
               {"status", record.status_in(round)},
               {"since", {{"round", record.changed_in}, {"torch", record.changed_on}}},
               {"tested", record.tested_in == round},
               {"remark", unless_empty(record.remark)},
               {"first_seen_s", record.first_seen_s},
               {"hits", record.hits},
               {"link", unless_empty(record.link)},
               {"note", unless_empty(record.note)}});
  return json;
}

}  // namespace stridefuzz
