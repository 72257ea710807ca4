#pragma once

#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/stringize.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

// Names and JSON for our types come from nlohmann's macros, which stand beside each type.
namespace nlohmann {

template <typename Value>
struct adl_serializer<std::optional<Value>> {
  static void to_json(json& to, const std::optional<Value>& value) {
    to = value ? json(*value) : json();
  }
  static void from_json(const json& from, std::optional<Value>& value) {
    value = from.is_null() ? std::nullopt : std::optional(from.get<Value>());
  }
};

}  // namespace nlohmann

// Like NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE, but a field that is absent or null keeps its default.
#define STRIDEFUZZ_FROM_JSON(field) \
  if (const auto x = from.find(#field); x != from.end() && !x->is_null()) x->get_to(value.field);
#define STRIDEFUZZ_TO_JSON(field) to[#field] = value.field;
#define STRIDEFUZZ_JSON(Type, ...)                                 \
  inline void to_json(nlohmann::json& to, const Type& value) {     \
    NLOHMANN_JSON_PASTE(STRIDEFUZZ_TO_JSON, __VA_ARGS__)           \
  }                                                                \
  inline void from_json(const nlohmann::json& from, Type& value) { \
    NLOHMANN_JSON_PASTE(STRIDEFUZZ_FROM_JSON, __VA_ARGS__)         \
  }

// NLOHMANN_JSON_SERIALIZE_ENUM, where each name is the enumerator's own.
#define STRIDEFUZZ_NAMED(r, Enum, name) {Enum::name, BOOST_PP_STRINGIZE(name)},
#define STRIDEFUZZ_ENUM(Enum, ...) \
  NLOHMANN_JSON_SERIALIZE_ENUM(    \
      Enum,                        \
      {BOOST_PP_SEQ_FOR_EACH(STRIDEFUZZ_NAMED, Enum, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))})

namespace stridefuzz {

using Json = nlohmann::json;

// For an enum that one of those macros has named.
template <typename Enum>
requires std::is_enum_v<Enum> std::string name_of(Enum value) { return Json(value); }

// Bytes that are not UTF-8, as in an error's message, become U+FFFD.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stridefuzz
