#include "fuzz/bugs/bugs.h"

#include <boost/algorithm/string/join.hpp>

namespace stridefuzz {
namespace {

using State = Bug::State;
using Respects = std::set<std::string>;

// A bug that no words tell from others at its location gets a number.
constexpr int kFirstRareNumber = 10;

// In what respects a trigger is not the plainest. One bug often shows in both half and double, and
// a wrong dtype in all but one.
Respects respects_of(const Trigger& trigger) {
  Respects respects = trigger.options;
  for (Need need : trigger.needs) {
    const bool is_dtype = need == Need::integer || need == Need::complex;
    if (need == Need::float64 || (is_dtype && trigger.kind == name_of(Kind::dtype)))
      need = Need::half;
    respects.insert(name_of(need));
  }
  return respects;
}

bool is_met_in(const Trigger& trigger, const Ingredients& program) {
  return program.includes({.needs = trigger.needs, .options = trigger.options});
}

// The same operator that needs something else takes another way through the code.
bool is_alike(const Trigger& known, const Trigger& seen) {
  const Respects needed = respects_of(known);
  Respects given = respects_of(seen);
  if (!std::ranges::includes(given, needed)) return false;
  // Random values meet a need for special ones by luck.
  given.erase(name_of(Need::special));
  return known.op != seen.op || std::ranges::includes(needed, given);
}

Trigger trigger_of(const Cause& cause, const Target& target) {
  using enum CompilerStep::Kind;
  Trigger trigger{id_of(cause), cause.op, target.pipeline->name, name_of(cause.kind)};
  if (cause.names_needs) trigger.needs = cause.needs;
  trigger.options = cause.options;
  // Leaving a pass or fusion out cures too much to tell one bug from another.
  if (cause.pass && std::set{pattern, lowering, decomposition}.contains(cause.pass->kind) &&
      cause.pass->name.find_first_of(" /") == std::string::npos)
    trigger.step = {cause.pass->kind, cause.pass->name};
  return trigger;
}

// Release 670e9e0 stored exhausted memory as a crash.
std::string released_id_of(Cause cause, const std::optional<Mismatch>& evidence) {
  if (evidence && evidence->is_out_of_memory) cause.kind = Kind::crash;
  return id_of(cause);
}

}  // namespace

struct Bugs::Sighting {
  Sighting(const Hit& seen, const Location& place, bool is_fully_minimised)
      : hit(seen),
        location(place),
        is_minimised(is_fully_minimised),
        id(id_of(place, seen.cause.kind)),
        condition(is_minimised ? condition_needed_by(seen) : std::nullopt) {
    Cause cause = settled_cause(hit, location.step);
    trigger = trigger_of(cause, hit.target);
    released_id = released_id_of(cause, hit.evidence);
    std::erase_if(trigger.needs, [&](Need x) { return hit.needless.contains(x); });
    if (!is_minimised) return;
    std::vector<std::string> needs;
    for (const Need need : trigger.needs) {
      if (location.step || is_of_data(need)) needs.push_back(name_of(need));
    }
    if (location.step)
      std::ranges::transform(cause.options, std::back_inserter(needs), word_of_option);
    if (!needs.empty()) variants.push_back(id + "-" + boost::join(needs, "-"));
    if (location.is_broad && cause.op) variants.push_back(id + "-" + subject_of(cause));
    if (condition) {
      variants.push_back(id + "-" + words_of(*condition));
      cause.variant = words_of(*condition);
      narrow_trigger_id = id_of(cause);
    }
    for (int number = 2; number < kFirstRareNumber; ++number)
      variants.push_back(id + "-" + std::to_string(number));
  }

  std::vector<std::string> ids() const {
    std::vector<std::string> all{id};
    add_missing(all, variants);
    add_missing(all, {trigger.id, released_id, narrow_trigger_id.value_or(id)});
    return all;
  }

  const Hit& hit;
  const Location& location;
  const bool is_minimised;
  const std::string id;
  const std::optional<OperandCondition> condition;
  Trigger trigger;
  std::vector<std::string> variants;  // Ids for a second bug at the location.
  std::string released_id;
  std::optional<std::string> narrow_trigger_id;
  bool is_being_joined = false;
};

std::vector<std::string> Bugs::ids_of(const Hit& minimised, const Location& location) {
  return Sighting(minimised, location, /*is_fully_minimised=*/true).ids();
}

Bugs::Bugs(const KnownFindings& known) {
  for (const auto& [id, entry] : known) {
    bugs_[id] = {entry, State::reported};
    bugs_[id].is_known = true;
    bugs_[id].is_wide = entry.patterns.empty() && entry.triggers.empty();
  }
}

void Bugs::inherit(const Record& record) {
  const std::lock_guard lock(mutex_);
  Bug& bug = bugs_[record.id];
  if (!bug.is_known) bug.state = record.is_open() ? State::reported : State::fixed;
  if (!record.is_open()) return;
  const KnownFinding stored = as_known(record);
  add_missing(bug.patterns, stored.patterns);
  add_missing(bug.conditions, stored.conditions);
  add_missing(bug.triggers, stored.triggers);
}

void Bugs::set_fixed(const std::string& id) {
  const std::lock_guard lock(mutex_);
  if (Bug& bug = bugs_.at(id); !bug.is_known) bug = {{}, State::fixed};
}

bool Bugs::covers(const std::string& id, const Sighting& seen) const {
  const auto found = bugs_.find(id);
  if (found == bugs_.end() || !found->second.takes_hits()) return false;
  const Bug& bug = found->second;
  // Nobody has read a finding of this run yet, so it may still take further triggers as its own.
  const bool may_grow = (bug.is_of_this_run || seen.is_being_joined) && !bug.triggers.empty();
  const auto ends_below = [&](const OperandCondition& x) {
    return x.highest_rank < seen.condition->rank;
  };
  if (is_outside(seen.hit, bug.conditions) &&
      !(may_grow && seen.condition && std::ranges::none_of(bug.conditions, ends_below)))
    return false;
  if (bug.is_wide) return true;
  // A finding of an earlier release is one trigger, and covers no other.
  if (bug.triggers.empty())
    return id == seen.trigger.id || id == seen.released_id || id == seen.narrow_trigger_id;
  if (id != seen.id && std::ranges::count(seen.variants, id) == 0) return false;

  const bool has_operator = std::ranges::count(bug.triggers, seen.trigger.op, &Trigger::op) > 0;
  if (seen.location.is_broad && !has_operator && !may_grow) return false;
  const Ingredients ingredients = ingredients_of(seen.hit.direct_call.value_or(seen.hit.program));
  const bool is_like_one = std::ranges::any_of(bug.triggers, [&](const Trigger& x) {
    if (has_operator && x.op != seen.trigger.op) return false;
    return seen.is_minimised ? is_alike(x, seen.trigger) : is_met_in(x, ingredients);
  });
  // Another operator may need other data to reach the same code. A bug that needs none is graver
  // than one that does, and is not to hide behind it.
  return is_like_one ||
         (seen.is_minimised && may_grow && !has_operator && !respects_of(seen.trigger).empty());
}

std::string Bugs::free_id(const Sighting& seen) const {
  const auto is_free = [&](const std::string& id) {
    const auto found = bugs_.find(id);
    return found == bugs_.end() || (!found->second.takes_hits() &&
                                    !(seen.is_being_joined && found->second.state == State::fixed));
  };
  if (is_free(seen.id)) return seen.id;
  const auto variant = std::ranges::find_if(seen.variants, is_free);
  if (variant != seen.variants.end()) return *variant;
  for (int number = kFirstRareNumber;; ++number) {
    if (std::string id = seen.id + "-" + std::to_string(number); is_free(id)) return id;
  }
}

Bugs::Bucket Bugs::add_to(const std::string& id, const Sighting& seen) {
  Bug& bug = bugs_[id];
  bug.kind = seen.hit.cause.kind;
  ++bug.hits;
  if (bug.triggers.empty()) return {id};
  if (seen.condition && !bug.conditions.empty() && is_outside(seen.hit, bug.conditions))
    bug.conditions.push_back(*seen.condition);
  Trigger trigger = seen.trigger;
  if (!seen.is_minimised) {
    if (!trigger.op || std::ranges::count(bug.triggers, trigger.op, &Trigger::op) > 0) return {id};
    // What else its program holds is not known to be needed.
    const Ingredients ingredients = ingredients_of(seen.hit.direct_call.value_or(seen.hit.program));
    const auto met = std::ranges::find_if(
        bug.triggers, [&](const Trigger& x) { return is_met_in(x, ingredients); });
    if (met == bug.triggers.end()) return {id};
    Cause cause = settled_cause(seen.hit, seen.location.step);
    cause.needs = met->needs;
    cause.options = met->options;
    trigger = trigger_of(cause, seen.hit.target);
  }
  if (std::ranges::count(bug.triggers, trigger) > 0) return {id};
  bug.triggers.push_back(trigger);
  return {id, false, trigger};
}

std::optional<Bugs::Bucket> Bugs::recognise(const Hit& hit) {
  const std::string symptom = symptom_of(hit);
  const Ingredients ingredients = ingredients_of(hit.direct_call.value_or(hit.program));
  const auto matches = [&](const Pattern& x) {
    return x.symptom == symptom && ingredients.includes(x.essentials);
  };
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(bugs_, [&](const auto& entry) {
    const Bug& bug = entry.second;
    return bug.takes_hits() && std::ranges::any_of(bug.patterns, matches) &&
           !is_outside(hit, bug.conditions);
  });
  if (found == bugs_.end()) return std::nullopt;
  const std::string id = found->first;
  lock.unlock();
  return count_hit(id, hit, /*shows_operator=*/hit.cause.op.has_value());
}

std::optional<Bugs::Bucket> Bugs::bucket_roughly(const Hit& hit, const Location& location) {
  const Sighting seen(hit, location, /*is_fully_minimised=*/false);
  const std::lock_guard lock(mutex_);
  for (const std::string& id : seen.ids()) {
    if (covers(id, seen)) return add_to(id, seen);
  }
  return std::nullopt;
}

Bugs::Bucket Bugs::bucket(const Hit& minimised, const Location& location) {
  Sighting seen(minimised, location, /*is_fully_minimised=*/true);
  const std::lock_guard lock(mutex_);
  for (const std::string& id : seen.ids()) {
    if (covers(id, seen)) return add_to(id, seen);
  }
  // The entry of that name has not covered it, so the name must not make it look accepted.
  if (const auto namesake = bugs_.find(seen.trigger.id);
      namesake != bugs_.end() && namesake->second.is_known && namesake->second.triggers.empty())
    seen.trigger.id = seen.narrow_trigger_id.value_or(seen.trigger.id + "-other");
  return claim(free_id(seen), seen.trigger, minimised.cause.kind);
}

Bugs::Bucket Bugs::bucket_case(const Cause& cause, const Mismatch& evidence, const Target& target,
                               const Location& location) {
  const std::string own = id_of(location, cause.kind);
  const std::lock_guard lock(mutex_);
  const Trigger trigger = trigger_of(cause, target);
  const std::string released = released_id_of(cause, evidence);
  for (const std::string& id : {own, trigger.id, released}) {
    const auto found = bugs_.find(id);
    if (found == bugs_.end() || !found->second.takes_hits()) continue;
    Bug& bug = found->second;
    const bool is_of_crash = id != own && id != trigger.id;
    if (is_of_crash && !bug.triggers.empty()) continue;
    if (bug.is_of_this_run) add_missing(bug.triggers, {trigger});
    if (id != trigger.id && !is_of_crash && !bug.is_wide &&
        std::ranges::count(bug.triggers, trigger) == 0)
      continue;
    bug.kind = cause.kind;
    ++bug.hits;
    return {id};
  }
  return claim(bugs_.contains(own) && bugs_[own].takes_hits() ? trigger.id : own, trigger,
               cause.kind);
}

Bugs::Bucket Bugs::claim(const std::string& id, const Trigger& trigger, Kind kind) {
  Bug& bug = bugs_[id];
  bug.state = State::claimed;
  bug.is_of_this_run = true;
  bug.kind = kind;
  bug.triggers = {trigger};
  ++bug.attempts;
  ++bug.hits;
  return {id, true, trigger};
}

std::string Bugs::join(const Record& earlier, const Hit& minimised, const Location& location) {
  Sighting seen(minimised, location, /*is_fully_minimised=*/true);
  seen.trigger.id = earlier.what.triggers.at(0).id;
  seen.is_being_joined = true;
  const std::lock_guard lock(mutex_);
  Bug own = bugs_.at(earlier.id);
  // An entry of the --known file stays as the user has it.
  if (!own.is_known) bugs_.erase(earlier.id);
  const std::vector<std::string> ids = seen.ids();
  const auto same = std::ranges::find_if(ids, [&](const std::string& id) {
    return id != earlier.id && covers(id, seen) && !bugs_.at(id).triggers.empty();
  });
  std::string id = same != ids.end() ? *same : seen.id == earlier.id ? seen.id : free_id(seen);
  Bug& bug = bugs_[id];
  if (bug.state == State::unconfirmed) bug.state = State::reported;
  if (!own.is_known) bug.hits += own.hits;
  add_missing(bug.patterns, own.patterns);
  add_missing(bug.conditions, own.conditions);
  add_missing(bug.triggers, {seen.trigger});
  add_missing(bug.triggers, own.triggers);
  return id;
}

std::vector<std::pair<CompilerStep, std::string>> Bugs::suspect_steps(const Hit& hit) const {
  std::vector<std::pair<CompilerStep, std::string>> steps;
  // An error's words tell more than a compile would.
  if (hit.cause.op || !hit.target.pipeline->takes_options() || hit.cause.signature != Signature())
    return steps;
  const Ingredients ingredients = ingredients_of(hit.program);
  const std::lock_guard lock(mutex_);
  for (const auto& [id, bug] : bugs_) {
    for (const Trigger& trigger : bug.takes_hits() ? bug.triggers : std::vector<Trigger>()) {
      const Pipeline* shown_by = trigger.step ? pipeline_named(*trigger.pipeline) : nullptr;
      if (shown_by != nullptr && hit.target.pipeline->includes(*shown_by) &&
          trigger.kind == name_of(hit.cause.kind) && is_met_in(trigger, ingredients) &&
          !is_outside(hit, bug.conditions))
        steps.emplace_back(*trigger.step, id);
    }
  }
  return steps;
}

Bugs::Bucket Bugs::count_hit(const std::string& id, const Hit& hit, bool shows_operator,
                             const std::optional<CompilerStep>& step) {
  const Location location{.step = step};
  Sighting seen(hit, location, /*is_fully_minimised=*/false);
  if (!shows_operator) seen.trigger.op.reset();
  const std::lock_guard lock(mutex_);
  return add_to(id, seen);
}

void Bugs::count_hit(const std::string& id, Kind kind) {
  const std::lock_guard lock(mutex_);
  Bug& bug = bugs_.at(id);
  bug.kind = kind;
  ++bug.hits;
}

void Bugs::learn(const std::string& id, const Pattern& pattern) {
  const std::lock_guard lock(mutex_);
  add_missing(bugs_[id].patterns, {pattern});
}

void Bugs::settle(const std::string& id, bool is_confirmed,
                  const std::optional<OperandCondition>& condition) {
  const std::lock_guard lock(mutex_);
  Bug& bug = bugs_.at(id);
  bug.state = is_confirmed ? State::reported : State::unconfirmed;
  if (condition) add_missing(bug.conditions, {*condition});
}

std::vector<OperandCondition> Bugs::conditions_below(const Hit& hit) const {
  std::vector<OperandCondition> below;
  for_each([&](const std::string& /*id*/, const Bug& bug) {
    std::ranges::copy_if(bug.conditions, std::back_inserter(below), [&](const OperandCondition& x) {
      return x.highest_rank != OperandCondition::kAnyRank && is_outside(hit, {x});
    });
  });
  return below;
}

Bug Bugs::operator[](const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = bugs_.find(id);
  return found == bugs_.end() ? Bug() : found->second;
}

void Bugs::for_each(const std::function<void(const std::string&, const Bug&)>& visit) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, bug] : bugs_) visit(id, bug);
}

}  // namespace stridefuzz
