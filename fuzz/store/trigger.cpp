#include "fuzz/store/trigger.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

namespace stridefuzz {

void to_json(Json& to, Need need) { to = name_of(need); }

// A need of a later release is taken for one that no program meets.
void from_json(const Json& from, Need& need) {
  const auto known = std::ranges::find(need_table(), from.get<std::string>(), &NeedInfo::name);
  need = known == need_table().end() ? Need::data : known->need;
}

std::string to_text(const Trigger& trigger) {
  const auto& step = trigger.step;
  return fmt::format("{}/{}/{}/{}/{}/{}/{}", trigger.id, trigger.pipeline.value_or(""),
                     trigger.kind.value_or(""), trigger.op.value_or(""),
                     to_text(Ingredients{.needs = trigger.needs, .options = trigger.options}),
                     step ? name_of(step->kind) : "", step ? step->name : "");
}

std::optional<Trigger> parse_trigger(const std::string& text) {
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of("/"));
  if (parts.size() != 7) return std::nullopt;
  const Ingredients needed = parse_ingredients(parts[4]);
  Trigger trigger{parts[0], {}, parts[1], parts[2], needed.needs, needed.options};
  if (!parts[3].empty()) trigger.op = parts[3];
  if (!parts[5].empty()) trigger.step = {Json(parts[5]).get<CompilerStep::Kind>(), parts[6]};
  return trigger;
}

}  // namespace stridefuzz
