#pragma once

#include "oracle/locate/pattern.h"

namespace stridefuzz {

// One way in which a bug was shown.
struct Trigger {
  // What id_of() gives for its cause. Up to release 670e9e0, each trigger was a finding of this id.
  std::string id;
  std::optional<std::string> op;
  // Of such a finding, the rest is known only once it has been located.
  std::optional<std::string> pipeline;
  std::optional<std::string> kind;
  Needs needs;
  std::set<std::string> options;
  std::optional<CompilerStep> step;  // A pattern or a rule of Inductor's that it is gone without.

  bool is_located() const { return pipeline.has_value(); }
  bool operator==(const Trigger&) const = default;
};

void to_json(Json& to, Need need);
void from_json(const Json& from, Need& need);
STRIDEFUZZ_JSON(Trigger, id, op, pipeline, kind, needs, options, step)

// One word, as known.txt holds it.
std::string to_text(const Trigger& trigger);
// Nothing for any other text.
std::optional<Trigger> parse_trigger(const std::string& text);

}  // namespace stridefuzz
