#include "oracle/locate/locate.h"

#include "oracle/locate/compiler_steps.h"

namespace stridefuzz {
namespace {

// Blaming has run the guilty step alone, and has seen which rule or kernel served it.
std::optional<Location> locate_in_rule(const Cause& cause, const Target& target,
                                       const std::optional<Rule>& rule) {
  if (!cause.op || !cause.is_in_rule()) return std::nullopt;
  Location location{.component = rule ? rule->stage : target.pipeline->words.stage,
                    .function = cause.op,
                    .subject = subject_of(cause),
                    .scope = scope_of(cause)};
  if (rule && rule->place) location.set_place(*rule->place);
  return location;
}

// Of the calls that minimising has left, the likeliest is taken for the guilty one.
Location locate_by_culprit(const Cause& cause, const Target& target) {
  return {.component = cause.op ? target.pipeline->words.stage : "",
          .function = cause.op,
          .subject = subject_of(cause),
          .scope = scope_of(cause)};
}

}  // namespace

std::string id_of(const Location& location, Kind kind) {
  return joined_id(location.subject, kind, location.scope);
}

Location locate_by_blame(const Cause& cause, const Target& target,
                         const std::optional<Rule>& rule) {
  Location location =
      locate_in_rule(cause, target, rule).value_or(locate_by_culprit(cause, target));
  // A region, a mark or an option brings code of its own, while other data only triggers the same.
  for (const NeedInfo& x : need_table()) {
    if (cause.needs.contains(x.need) && cause.names_needs && !is_of_data(x.need))
      location.scope.emplace_back(x.name);
  }
  // The operator's decomposition goes by the plain id.
  if (target == Target::eager_checker() && cause.is_in_rule() && !is_settled_at_once(cause))
    location.scope.emplace_back(name_of(Need::strided));
  for (const std::string& option : cause.options) location.scope.push_back(word_of_option(option));
  if (cause.on_cuda) location.scope.emplace_back(kCudaWord);
  return location;
}

Location locate_by_blame(const Hit& minimised) {
  return locate_by_blame(settled_cause(minimised), minimised.target, minimised.rule);
}

Location locate(Runner& runner, const Hit& minimised) {
  const std::optional<Location> location = locate_in_inductor(runner, minimised);
  return location ? on_device_of(minimised, *location) : locate_by_blame(minimised);
}

}  // namespace stridefuzz
