#include "fuzz/campaign/conclusion.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>

#include "fuzz/sources/custom_operators.h"
#include "generators/op_table.h"

namespace stridefuzz {
namespace {

void add_cases(std::vector<std::string>& reasons, const Summary& summary) {
  std::map<std::string, bool> is_compared;
  for (const CaseResult& result : summary.cases) {
    is_compared[result.file] |= result.status == Verdict::Status::compared;
    if (result.not_compared.contains(Exemption::no_reference)) {
      reasons.push_back(
          fmt::format("{} differs in {}, and with no run in float64 that may be rounding or a bug",
                      result.file, result.pipeline));
    }
    if (result.has_unconfirmed) {
      reasons.push_back(fmt::format("{} differs in {}, but no repro confirmed that", result.file,
                                    result.pipeline));
    }
  }
  for (const auto& [file, compared] : is_compared) {
    if (!compared) reasons.push_back("no pipeline compared " + file);
  }
}

// A fix is not verified by a handful of programs.
void add_thin_evidence(std::vector<std::string>& reasons, const Summary& summary,
                       const RunSettings& settings) {
  constexpr uint64_t kLeastPrograms = 10;
  std::map<std::string, uint64_t> compared;
  for (const Target& target : settings.setup.targets) {
    const auto tally = summary.pipelines.find(target.label());
    compared[target.pipeline->name] +=
        tally == summary.pipelines.end() ? 0 : tally->second.compared;
  }
  for (const auto& [pipeline, programs] : compared) {
    if (programs < kLeastPrograms && summary.new_or_regressed() == 0)
      reasons.push_back(
          fmt::format("{} compared only {} programs; give it more --time", pipeline, programs));
  }
}

std::set<std::string> pipelines_that_compared(const Summary& summary, const Setup& setup) {
  std::set<std::string> names;
  for (const Target& target : setup.targets) {
    const auto tally = summary.pipelines.find(target.label());
    if (tally != summary.pipelines.end() && tally->second.compared > 0)
      names.insert(target.pipeline->name);
  }
  return names;
}

bool may_be_of_generated_operator(const std::string& id) {
  for (const std::string& op : op_names()) {
    for (const KindInfo& kind : kind_table()) {
      const std::string plainest = id_of({op, kind.kind});
      if (id == plainest || id.starts_with(plainest + "-")) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<std::string> pipelines_left_out(const Setup& setup,
                                            const std::set<std::string>& compared_in) {
  std::set<std::string> reasons;
  for (const Target& target : setup.targets) {
    if (setup.names_pipelines && !setup.unasked.contains(target.pipeline) &&
        !compared_in.contains(target.pipeline->name)) {
      reasons.insert(target.pipeline->name + " compared nothing");
    }
  }
  return {reasons.begin(), reasons.end()};
}

std::vector<std::string> idle_pipelines(const Summary& summary, const Setup& setup) {
  const std::set<std::string> busy = pipelines_that_compared(summary, setup);
  std::vector<std::string> idle;
  for (const Target& target : setup.targets) {
    const std::string& name = target.pipeline->name;
    if (!target.is_eager() && !busy.contains(name) && !setup.unasked.contains(target.pipeline) &&
        std::ranges::count(idle, name) == 0)
      idle.push_back(name);
  }
  return idle;
}

std::vector<std::string> why_inconclusive(const Summary& summary, const RunSettings& settings,
                                          bool was_stopped) {
  std::vector<std::string> reasons =
      pipelines_left_out(settings.setup, pipelines_that_compared(summary, settings.setup));
  for (const std::string& name : settings.named_ops) {
    const auto is_exercised = [&](const std::string& op) {
      return summary.exercised_ops.contains(op);
    };
    if (!names_custom_op(name) && std::ranges::none_of(ops_matching(name), is_exercised))
      reasons.push_back(fmt::format("no call of {} was compared", name));
  }
  for (const OpDef& op : custom_family().ops) {
    const bool is_explained = summary.not_compared.contains(
        {Target::eager().label(), name_of(Exemption::invalid), op.name});
    if (!summary.exercised_ops.contains(op.name) && !is_explained)
      reasons.push_back(fmt::format("no call of {} was compared", op.name));
  }
  for (const auto& [subject, is_compared] : summary.authors_checks) {
    if (!is_compared)
      reasons.push_back(fmt::format("{} rejected every call of {}", subject.first, subject.second));
  }
  add_cases(reasons, summary);
  if (settings.verified) add_thin_evidence(reasons, summary, settings);
  for (const auto& [key, entry] : summary.not_compared) {
    if (key[1] == name_of(Exemption::no_reference) && settings.setup.base)
      reasons.push_back(key[0] +
                        " differs, and with no run in float64 that may be rounding or a bug");
  }
  if (summary.pending() > 0) {
    reasons.push_back(settings.continues ? why_pending(summary.pending())
                                         : "a hit still waits for triage; give it more --time");
  }
  for (const auto& [id, entry] :
       settings.setup.base ? summary.unconfirmed : decltype(summary.unconfirmed)())
    reasons.push_back(fmt::format("{} may be new: {}", entry.program,
                                  entry.reason.substr(0, entry.reason.find('\n'))));
  reasons.insert(reasons.end(), summary.inconclusive.begin(), summary.inconclusive.end());
  if (reasons.empty() &&
      (summary.valid == 0 || std::ranges::none_of(summary.pipelines, [](const auto& x) {
         return x.second.compared > 0;
       })))
    reasons.emplace_back("no program was compared");
  // A run with a time limit has no work that it must finish.
  if (was_stopped && !settings.time) reasons.emplace_back("it was stopped before it had finished");
  return reasons;
}

void warn_of_wide_entries(const KnownFindings& known, const std::set<std::string>& hit) {
  std::set<std::string> wide;
  for (const std::string& id : hit) {
    const auto entry = known.find(id);
    if (entry != known.end() && entry->second.conditions.empty() && entry->second.triggers.empty())
      wide.insert(entry->first);
  }
  if (wide.empty()) return;
  std::cerr << fmt::format(
      "stridefuzz: note: with no when=, an entry of --known covers all calls that go wrong under "
      "its id, "
      "also by a new bug: {}\n",
      fmt::join(wide, ", "));
}

void warn_of_unknown_ids(const KnownFindings& known, const std::set<std::string>& met) {
  for (const auto& [id, entry] : known) {
    if (met.contains(id) || entry.is_only_seen || !entry.patterns.empty() ||
        !entry.conditions.empty() || !entry.triggers.empty() || may_be_of_generated_operator(id))
      continue;
    std::cerr << fmt::format(
        "stridefuzz: warning: --known has the id {}, which matches no finding here\n", id);
  }
}

}  // namespace stridefuzz
