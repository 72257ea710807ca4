#include "oracle/compare/local_tally.h"

#include <algorithm>
#include <utility>

#include "oracle/compare/values.h"

namespace stridefuzz {
namespace {

using Is = LocalVerdict::Is;

// The smallest error is given for this part of all results, since a few are always sensitive.
constexpr double kMostResults = 0.9;

auto place_of(const LocalMismatch& x) {
  const Origin origin = x.origin(Origin()).value();
  return std::tuple(x.measure.level, x.phase, origin.file, origin.line,
                    origin.file.empty() ? origin.module : std::nullopt);
}

}  // namespace

bool LocalTally::Part::has_compared(Level level) const {
  return std::ranges::any_of(
      results, [&](const auto& x) { return x.first.first == level && x.second.was_compared; });
}

bool LocalTally::Part::is_judged_in_steps(const std::string& name) const {
  const auto graph = results.find({Level::graph, name});
  return graph != results.end() && !graph->second.left &&
         (has_compared(Level::kernel) || !results.contains({Level::kernel, ""}));
}

void LocalTally::note_kernels(Part& part, const Measure& measure, const LocalVerdict& verdict) {
  for (const size_t index : measure.kernels) {
    KernelResult& kernel = part.kernels.at(index);
    const bool has_written_it = index == measure.kernels[0];
    const DType dtype = dtype_named(measure.dtype).value_or(DType::bfloat16);
    const double error = verdict.is == Is::not_compared ? 0 : measure.error / epsilon_of(dtype);
    const Is is = has_written_it || verdict.is != Is::wrong ? verdict.is : Is::not_compared;
    if (std::pair(is, error) <= std::pair(kernel.verdict, kernel.error) && kernel.source) continue;
    kernel.verdict = std::max(kernel.verdict, is);
    if (has_written_it) kernel.error = std::max(kernel.error, error);
    if (!measure.origins.empty()) kernel.source = measure.origins[0];
  }
}

// A fault spoils all that comes after it, so only the narrowest level that shows it is told.
bool LocalTally::is_news(const LocalMismatch& mismatch, const GraphCheck& check) {
  const Level level = mismatch.measure.level;
  const auto is_wrong_in = [&](Phase phase) {
    const auto part = parts_.find({check.graph, phase});
    return part != parts_.end() && part->second.is_wrong;
  };
  const auto is_told = [&](const LocalMismatch& x) {
    const bool spoils_backward = level != Level::kernel && x.measure.level == level &&
                                 x.phase == Phase::forward &&
                                 (level != Level::graph || is_wrong_in(Phase::forward));
    return place_of(x) == place_of(mismatch) || (spoils_backward && check.phase == Phase::backward);
  };
  if (level == Level::ends && (is_wrong_in(Phase::forward) || is_wrong_in(check.phase)))
    return false;
  return std::ranges::none_of(mismatches_, is_told);
}

LocalTally::News LocalTally::add(const GraphCheck& check) {
  Part& part = parts_[{check.graph, check.phase}];
  if (part.results.empty() && check.phase == Phase::forward) nodes_ += check.nodes;
  for (size_t i = part.kernels.size(); i < check.kernels.size(); ++i)
    part.kernels.push_back({.name = check.kernels[i], .phase = check.phase});
  std::vector<LocalMismatch> wrong;
  for (size_t i = 0; i < check.measures.size(); ++i) {
    const Measure& measure = check.measures[i];
    const LocalVerdict verdict = judge_measure(measure, check.phase);
    note_kernels(part, measure, verdict);
    // A kernel has several results, which come in the same order each time.
    const std::pair key(measure.level, measure.kernels.empty() ? measure.name : std::to_string(i));
    Result& result = part.results[key];
    if (result.left && result.left->why == Exemption::zero_gradient) result.left.reset();
    if (verdict.is == Is::not_compared) {
      // Zeros tell nothing new, while a difference that could not be judged does.
      if (!result.left && !(result.was_compared && verdict.why_not == Exemption::zero_gradient)) {
        result.left = {verdict.why_not, measure.why_not,
                       measure.why_not.empty() ? measure.name : measure.why_not};
      }
      continue;
    }
    result.was_compared = true;
    if (!check.graph.empty()) steps_.emplace(check.caller, check.step);
    if (verdict.smallest > 0 && !measure.is_eagers_call) part.smallest[key] = verdict.smallest;
    if (verdict.is == Is::wrong) {
      wrong.push_back({measure, verdict, check.phase, check.step});
      part.is_wrong = part.is_wrong || measure.level < Level::ends;
    } else if (check.phase == Phase::forward && measure.eager_error + measure.compiled_error > 0) {
      eager_error_ = std::max(eager_error_.value_or(0), measure.eager_error);
      compiled_error_ = std::max(compiled_error_.value_or(0), measure.compiled_error);
    }
  }
  std::ranges::stable_sort(wrong, {}, [](const LocalMismatch& x) {
    return std::pair(x.measure.level, x.measure.level == Level::kernel ? 0 : -x.measure.error);
  });
  News news;
  for (const LocalMismatch& mismatch : wrong) {
    if (!is_news(mismatch, check)) continue;
    mismatches_.push_back(mismatch);
    news.mismatches.push_back(mismatch);
  }
  news.is_complete = std::ranges::none_of(part.results, [](const auto& x) {
    const std::optional<Exempted>& left = x.second.left;
    return left && x.first.first == Level::ends && left->why == Exemption::zero_gradient;
  });
  return news;
}

std::vector<Exempted> LocalTally::exempted() const {
  std::vector<Exempted> all;
  for (const auto& [graph, part] : parts_) {
    for (const auto& [key, result] : part.results) {
      const auto& [level, name] = key;
      if (!result.left) continue;
      const Exemption why = result.left->why;
      const bool is_judged_otherwise =
          level == Level::ends && why != Exemption::no_reference && part.is_judged_in_steps(name);
      // Its ends say that for the whole graph.
      const bool is_repeated = why == Exemption::zero_gradient && level != Level::ends;
      if (!is_judged_otherwise && !is_repeated) all.push_back(*result.left);
    }
  }
  return all;
}

std::set<std::string> LocalTally::gaps() const {
  std::set<std::string> gaps;
  const auto add = [&](const Exempted& use) {
    gaps.insert(use.kind.empty() ? std::string(info_of(use.why).meaning) : use.kind);
  };
  for (const auto& [graph, part] : parts_) {
    if (graph.first.empty()) continue;
    const bool has_kernels = part.has_compared(Level::kernel);
    const bool is_compared = part.has_compared(Level::ends) ||
                             (part.has_compared(Level::graph) &&
                              (has_kernels || !part.results.contains({Level::kernel, ""})));
    bool needs_reason = !is_compared;
    for (const auto& [key, result] : part.results) {
      if (!result.left) continue;
      const Exemption why = result.left->why;
      const bool differs = why == Exemption::no_reference ||
                           (why == Exemption::unrepeatable && key.first == Level::ends &&
                            !has_kernels && !part.is_judged_in_steps(key.second));
      if (std::exchange(needs_reason, false) || differs) add(*result.left);
    }
  }
  return gaps;
}

bool LocalTally::has_graph() const {
  return std::ranges::any_of(parts_, [](const auto& x) { return !x.first.first.empty(); });
}

std::vector<KernelResult> LocalTally::kernels(const std::string& function,
                                              const std::optional<Origin>& call_site) const {
  std::vector<KernelResult> all;
  for (const auto& [graph, part] : parts_) std::ranges::copy(part.kernels, std::back_inserter(all));
  for (KernelResult& kernel : all) {
    kernel.function = function;
    if (kernel.source)
      kernel.source = LocalMismatch{{.origins = {*kernel.source}}}.origin(call_site);
  }
  return all;
}

CheckedFunction LocalTally::summary(const std::string& function,
                                    const std::optional<Origin>& call_site) const {
  const std::vector<KernelResult> all = kernels(function, call_site);
  CheckedFunction summary{function, steps_.size(), steps_.size(), all.size()};
  summary.checked_kernels =
      all.size() - std::ranges::count(all, Is::not_compared, &KernelResult::verdict);
  summary.eager_error = eager_error_;
  summary.compiled_error = compiled_error_;
  if (summary.checked_kernels > 0)
    summary.largest = std::ranges::max(all, {}, &KernelResult::error);
  std::vector<double> smallest;
  for (const auto& [graph, part] : parts_) {
    const Level narrowest =
        part.smallest.empty() ? Level::python : part.smallest.begin()->first.first;
    for (const auto& [key, error] : part.smallest) {
      if (key.first == narrowest && narrowest != Level::python) smallest.push_back(error);
    }
  }
  std::ranges::sort(smallest);
  if (!smallest.empty())
    summary.smallest_caught =
        smallest[static_cast<size_t>(kMostResults * static_cast<double>(smallest.size()))];
  return summary;
}

}  // namespace stridefuzz
