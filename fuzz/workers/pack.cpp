// The part of PythonRunner that runs packs.

#include "fuzz/workers/python_runner.h"
#include "program/python.h"

namespace stridefuzz {

std::vector<MemberReport> PythonRunner::run_pack(std::span<const PackMember> members,
                                                 const Target& target,
                                                 const SettledSites& settled_by) {
  std::vector<MemberReport> reports(members.size());
  std::vector<Request> requests;
  std::vector<size_t> waiting;
  for (const PackMember& member : members) {
    Program program = member.program;
    program.options = overridden(options_of_pack(), program.options);
    const Request& request = requests.emplace_back(request_for(program, target));
    if (const std::optional<Report> refusal = refusal_of(request)) {
      reports[requests.size() - 1].report = *refusal;
    } else {
      waiting.push_back(requests.size() - 1);
    }
  }
  const Pipeline& pipeline = *target.pipeline;
  for (size_t most = waiting.size(); !waiting.empty();) {
    const std::vector<size_t> sent(
        waiting.begin(), waiting.begin() + static_cast<ptrdiff_t>(std::min(most, waiting.size())));
    Json json{{"screen", screen_for(target, device())},
              {"joins_kernels", pipeline.code.builds_kernels && device() == "cpu" &&
                                    !is_on(setup_.options, kOptimisesKernels)},
              {"watches_code", watches_code_}};
    for (const size_t i : sent) {
      Json& trials = json["members"].emplace_back(json_of(requests[i]))["trials"] = Json::array();
      for (const Program& trial : members[i].trials)
        trials.push_back(define_make_inputs(trial, device()));
    }
    Json place = Json::object();
    const auto hear = [&](const Json& part) {
      place = part.contains("done") ? Json::object() : part;
      if (!place.contains("runs") && !part.contains("done")) return;
      const size_t i = sent.at(part.at("member"));
      MemberReport& own = reports[i];
      if (part.contains("runs")) {
        Report& report = part.contains("trial") ? own.doubtful[part.at("trial")] : own.report;
        report = {part.at("runs")};
        return worker_->tell(settled_by(i, report));
      }
      const Json& done = part.at("done");
      own.trials_run = done.value("trials", 0);
      own.trials_recompiling = done.value("recompiling", 0);
      own.functions = done.at("functions");
      std::erase(waiting, i);
    };
    const auto answer =
        inquire("compare_pack", json, setup_.limits.timeout * pipeline.effort.timeout_factor, hear);
    const auto* death = std::get_if<Death>(&answer);
    if (death == nullptr) continue;
    // Nothing says whose kernel has cost the build its time or its memory.
    if (!place.contains("member") && sent.size() > 1) {
      most = sent.size() / 2;
      continue;
    }
    const size_t i = sent.at(place.value("member", 0));
    (place.contains("trial") ? reports[i].doubtful[place.at("trial")]
                             : reports[i].report) = {.death = *death};
    std::erase(waiting, i);
  }
  for (size_t i = 0; i < reports.size(); ++i) {
    complete(reports[i].report, requests[i]);
    for (auto& entry : reports[i].doubtful) complete(entry.second, requests[i]);
  }
  return reports;
}

}  // namespace stridefuzz
