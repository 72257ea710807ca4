#include <boost/algorithm/string.hpp>
#include <regex>

#include "oracle/blame/steps.h"

namespace stridefuzz {
namespace {

using NameWords = std::set<std::string>;

// What upsample_nearest2d and meta_upsample_nearest3d_backward have in common.
NameWords words_of(const std::string& name) {
  static const std::regex kRank(R"(\dd)");
  NameWords words;
  boost::split(words, std::regex_replace(name, kRank, ""), boost::is_any_of("_"));
  for (const char* vague :
       {"", "meta", "native", "helper", "forward", "backward", "loss", "with", "for"})
    words.erase(vague);
  return words;
}

// Nothing declares a family of operators, so a function that serves one is known by its words.
bool serves_family(const Frame& frame, const NameWords& family) {
  const NameWords own = words_of(frame.place.function);
  // Another operator's rule is right for that one, unless the two differ only in name.
  if (frame.operators > 0) return own == family;
  return frame.callers > 1 && std::ranges::find_first_of(own, family) != own.end();
}

// The innermost such function to which `rule` leaves the work, among the calls under `caller`.
const Frame* shared_helper(const Frame& rule, const Frame& caller, const NameWords& family) {
  for (const Frame& callee : caller.callees) {
    const bool is_helper = callee.place != rule.place && serves_family(callee, family);
    if (const Frame* deeper = shared_helper(is_helper ? callee : rule, callee, family))
      return deeper;
    if (is_helper) return &callee;
  }
  return nullptr;
}

}  // namespace

std::optional<GuiltyRule> rule_of(const Step& step, const Target& target) {
  static const std::regex kAffixes("^_*(meta_)?|_helper$");
  if (!step.rule) return std::nullopt;
  const RuleTrace& trace = *step.rule;
  GuiltyRule guilty{{trace.table.empty() ? target.pipeline->words.rule_stage : trace.table}};
  bool is_shared = false;
  if (trace.frame) {
    const Frame* helper = shared_helper(*trace.frame, *trace.frame, words_of(short_name(step.op)));
    guilty.place = (helper != nullptr ? *helper : *trace.frame).place;
    const bool has_name = !guilty.place->function.starts_with('<');  // <lambda>
    is_shared = has_name && (helper != nullptr || trace.frame->operators > 1);
  }
  guilty.shared_as =
      is_shared ? std::regex_replace(guilty.place->function, kAffixes, "") : trace.functional_op;
  const bool is_meta = guilty.stage == Target::layout_predictor().pipeline->words.rule_stage;
  guilty.has_rival = is_meta && (is_shared || trace.has_decomposition);
  return guilty;
}

}  // namespace stridefuzz
