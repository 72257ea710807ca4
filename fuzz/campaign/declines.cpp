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

void Declines::accept(const Program& program, const FactsByRole& eager, const Target& target) {
  const std::vector<std::string> keys = keys_of(program, eager, target);
  const std::lock_guard lock(mutex_);
  accepted_.insert(keys.begin(), keys.end());
}

std::set<size_t> Declines::expected_in(const Program& program, const FactsByRole& eager,
                                       const Target& target) {
  const std::vector<std::string> keys = keys_of(program, eager, target);
  const std::lock_guard lock(mutex_);
  std::set<size_t> calls;
  for (size_t call = 0; call < keys.size(); ++call) {
    const auto found = declined_.find(keys[call]);
    if (found != declined_.end() && !accepted_.contains(keys[call]) &&
        ++found->second % kPeriodOfRetries != 0)
      calls.insert(call);
  }
  return calls;
}

}  // namespace stridefuzz
