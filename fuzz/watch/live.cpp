#include "fuzz/watch/live.h"

#include <fmt/format.h>

namespace stridefuzz {

std::string LiveChecks::answer(const std::string& line) try {
  return dump(answer_to(Json::parse(line)));
} catch (const std::exception& error) {
  failure_ = error.what();
  return "{}";
}

Json LiveChecks::answer_to(const Json& message) {
  if (!message.contains("function")) return terms_;
  const WatchedFunction about = message.at("function");
  if (python_.empty()) python_ = about.python;
  const auto is_it = [&](const Function& x) {
    return x.about.label() == about.label() && x.about.backend == about.backend;
  };
  auto function = std::ranges::find_if(functions_, is_it);
  if (function == functions_.end()) function = functions_.insert(function, {about});
  function->calls += message.at("calls").get<uint64_t>();
  if (!message.contains("check")) return Json::object();

  const GraphCheck check = message.at("check");
  const bool had_mismatch = !function->tally.mismatches().empty();
  const LocalTally::News news = function->tally.add(check);
  for (const LocalMismatch& x : news.mismatches) {
    say_(fmt::format("stridefuzz: step {}, {}: {}\n  at {}", x.step, name_of(x.phase), x.words(),
                     to_text(x.origin(about.call_site).value())));
  }
  for (const Measure& x : check.measures) {
    const std::string line =
        fmt::format("stridefuzz: a graph of {} is {} checked: {}", about.label(),
                    function->tally.has_compared() ? "only partly" : "not", x.why_not);
    if (x.name.empty() && x.exemption == Exemption::unchecked && said_.insert(line).second)
      say_(line);
  }
  return {{"is_complete", news.is_complete},
          {"wants_saved_call", !had_mismatch && !news.mismatches.empty()}};
}

}  // namespace stridefuzz
