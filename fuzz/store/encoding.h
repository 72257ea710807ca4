#pragma once

#include <nlohmann/json.hpp>

#include "fuzz/store/contents.h"

// The JSON that the store, summary.json and the report have in common.
namespace stridefuzz {

using OrderedJson = nlohmann::ordered_json;

OrderedJson or_null(const std::string& text);

OrderedJson encode(const Description& what);
Description decode_description(const OrderedJson& json);

OrderedJson encode(const Counts& counts);
Counts decode_counts(const OrderedJson& json);

// An entry of summary.json.
OrderedJson encode(const Record& record, int64_t round);

}  // namespace stridefuzz
