#include "fuzz/campaign/declines.h"

#include "oracle/reduce/reductions/reductions.h"
#include "program/regions.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

constexpr uint64_t kPeriodOfRetries = 8;

std::vector<std::string> keys_of(const Program& program, const FactsByRole& eager,
                                 const Target& target) {
  const auto& values = eager.at(Role::value);
  std::vector<std::string> keys;
  for (const Call& call : program.calls) {
    std::string& key = keys.emplace_back(target.pipeline->name + " " + call.op);
    for (const std::string& operand : call.operands()) {
      const size_t index = program.index_of(operand);
      if (index < values.size() && values[index]) key += " " + values[index]->dtype;
    }
  }
  return keys;
}

std::vector<std::string> keys_in_eager(Runner& runner, const Program& program,
                                       const Target& target) {
  if (!target.pipeline->is_extension()) return {};
  const Verdict verdict = judge(runner, program, Target::eager());
  return verdict.eager.empty() ? std::vector<std::string>()
                               : keys_of(program, verdict.eager[0], target);
}

bool is_declined_alone(Runner& runner, Hit whole, size_t call, const Target& target) {
  if (whole.program.calls.size() == 1) return true;
  whole.call = call;
  const Candidates alone = isolate_call(whole);
  if (alone.empty() || validate(alone[0])) return false;
  const Program program = tidied(alone[0]);
  const Verdict verdict = status_of(runner.run(program, target), target, program);
  return std::ranges::count(verdict.exempted, Exemption::refused, &Exempted::why) > 0;
}

}  // namespace

std::optional<size_t> Declines::find(Runner& runner, const Program& program,
                                     const std::vector<FactsByRole>& eager, const Target& target) {
  const std::vector<std::string> keys = keys_of(program, eager.at(0), target);
  std::multimap<int, size_t> likeliest_first;
  {
    const std::lock_guard lock(mutex_);
    for (size_t call = 0; call < keys.size(); ++call) {
      if (is_delimiter(program.calls[call])) continue;
      const std::string& key = keys[call];
      likeliest_first.emplace(declined_.contains(key) ? 0 : accepted_.contains(key) ? 2 : 1, call);
    }
  }
  for (const auto& [rank, call] : likeliest_first) {
    const bool is_declined =
        is_declined_alone(runner, {.program = program, .eager = eager}, call, target);
    const std::lock_guard lock(mutex_);
    if (is_declined) {
      declined_.try_emplace(keys[call]);
      return call;
    }
    accepted_.insert(keys[call]);
  }
  return std::nullopt;
}

std::optional<Program> Declines::look_past(Runner& runner, const Program& program,
                                           const Target& target, const Verdict& verdict) {
  const auto refusal = std::ranges::find(verdict.exempted, Exemption::refused, &Exempted::why);
  if (verdict.is_compared() && refusal == verdict.exempted.end()) accept(runner, program, target);
  if (!target.pipeline->is_extension() || refusal == verdict.exempted.end() ||
      campaign_.is_over() || verdict.eager.empty())
    return std::nullopt;
  const std::optional<size_t> call = find(runner, program, verdict.eager, target);
  if (!call) return std::nullopt;
  campaign_.count_exempted({Exemption::declined, program.calls[*call].op, refusal->message}, target,
                           program);
  return without(runner, program, {{*call}}, target);
}

void Declines::accept(Runner& runner, const Program& program, const Target& target) {
  const std::vector<std::string> keys = keys_in_eager(runner, program, target);
  const std::lock_guard lock(mutex_);
  accepted_.insert(keys.begin(), keys.end());
}

void Declines::leave_out(Runner& runner, const Program& program, const Target& target,
                         Exclusions& exclusions) {
  const std::vector<std::string> keys = keys_in_eager(runner, program, target);
  const std::lock_guard lock(mutex_);
  for (size_t call = 0; call < keys.size(); ++call) {
    const auto found = declined_.find(keys[call]);
    if (found != declined_.end() && !accepted_.contains(keys[call]) &&
        ++found->second % kPeriodOfRetries != 0 && exclusions.calls.insert(call).second)
      campaign_.count_exempted({Exemption::declined, program.calls[call].op}, target, program);
  }
}

}  // namespace stridefuzz
