#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "oracle/blame/judge.h"
#include "oracle/blame/stand_in.h"
#include "oracle/import/import.h"
#include "program/text.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

// Two layers of a model count as the same if they agree in every run of so many calls, and
// neighbouring parts overlap by as many.
constexpr size_t kCallsInRun = 6;
constexpr size_t kMostCallsInPart = 32;
// Of a part's inputs. A check takes seconds for each million.
constexpr int64_t kMostElementsInPart = int64_t{1} << 22;

using Indices = std::vector<size_t>;  // Of a recording's calls.

int64_t elements_in(const Program& program) {
  int64_t elements = 0;
  for (const Input& input : program.inputs) elements += storage_size(input, program.bindings[0]);
  return elements;
}

// Cuts the largest size, such as a vocabulary's, wherever it stands, until the part is small
// enough.
void cut_largest_sizes(Program& program) {
  while (elements_in(program) > kMostElementsInPart) {
    int64_t largest = 0;
    for (const Input& input : program.inputs) {
      for (const Size& size : input.sizes) largest = std::max(largest, std::get<int64_t>(size));
    }
    const int64_t smaller = std::max<int64_t>(1, largest / 4 * 2 + largest % 2);
    for (Input& input : program.inputs) {
      std::ranges::replace(input.sizes, Size{largest}, Size{smaller});
      if (input.below && std::get<int64_t>(*input.below) > smaller) input.below = smaller;
      input.distinct = false;
    }
    for (Call& call : program.calls) {
      for_each_arg(call.args, [&](Arg& arg) {
        if (arg.kind == Arg::Kind::integer && arg.integer == largest) arg.integer = smaller;
      });
    }
  }
}

class Cutter {
 public:
  Cutter(const Recording& recording, bool with_backward)
      : calls_(recording.calls), with_backward_(with_backward) {
    boost::split(statements_, recording.statements, boost::is_any_of("\n"));
    const auto add = [&](const char* prefix, const FactsByRole& facts) {
      const auto& values = facts.at(Role::value);
      for (size_t i = 0; i < values.size(); ++i) {
        if (values[i]) facts_[prefix + std::to_string(i)] = *values[i];
      }
    };
    add("x", recording.facts);
    add("v", recording.results);
    for (size_t index = 0; index < calls_.size(); ++index) {
      for (const std::string& name : calls_[index].operands) readers_[name].push_back(index);
    }
  }

  Parts parts() {
    Indices part;
    const Indices novel = novel_calls();
    for (const size_t index : novel) {
      if (calls_[index].is_random || calls_[index].has_data_dependent_size) continue;
      part.push_back(index);
      if (fits(part)) continue;
      part.pop_back();
      add(part);
      part.erase(part.begin(),
                 part.end() - static_cast<ptrdiff_t>(std::min(part.size(), kCallsInRun - 1)));
      part.push_back(index);
      while (part.size() > 1 && !fits(part)) part.erase(part.begin());
    }
    add(part);
    return {parts_, novel.size() - taken_.size()};
  }

 private:
  Indices novel_calls() const {
    std::set<std::string> runs;
    std::set<size_t> novel;
    for (size_t last = 0; last < calls_.size(); ++last) {
      const size_t first = last + 1 - std::min(last + 1, kCallsInRun);
      std::string run;
      for (size_t i = first; i <= last; ++i) run += calls_[i].op + calls_[i].form;
      if (!runs.insert(run).second) continue;
      for (size_t i = first; i <= last; ++i) novel.insert(i);
    }
    return {novel.begin(), novel.end()};
  }

  std::vector<std::string> inputs_of(const Indices& part) const {
    std::set<std::string> defined;
    std::vector<std::string> inputs;
    for (const size_t index : part) {
      for (const std::string& name : calls_[index].operands) {
        if (defined.insert(name).second) inputs.push_back(name);
      }
      defined.insert(calls_[index].results.begin(), calls_[index].results.end());
    }
    return inputs;
  }

  bool fits(const Indices& part) const {
    int64_t elements = 0;
    for (const std::string& name : inputs_of(part)) {
      if (facts_.contains(name)) elements += facts_.at(name).geometry.numel();
    }
    return part.size() <= kMostCallsInPart && elements <= kMostElementsInPart;
  }

  // A call that programs cannot spell costs no other.
  void add(const Indices& part) {
    if (part.empty()) return;
    if (std::optional<Program> program = program_of(part)) {
      taken_.insert(part.begin(), part.end());
      if (std::ranges::count(parts_, *program) == 0) parts_.push_back(std::move(*program));
    } else if (part.size() > 1) {
      const auto middle = part.begin() + std::ssize(part) / 2;
      add({part.begin(), middle});
      add({middle, part.end()});
    }
  }

  // With inputs that only have names.
  std::optional<Program> calls_of(const Indices& part) const {
    Program outline;
    for (const std::string& name : inputs_of(part)) outline.inputs.push_back({name});
    std::string text = to_text(outline);
    for (const size_t index : part) text += statements_[index] + "\n";
    const auto is_outside = [&](size_t reader) { return std::ranges::count(part, reader) == 0; };
    for (const size_t index : part) {
      for (const std::string& name : calls_[index].results) {
        const auto readers = readers_.find(name);
        const bool is_last = readers == readers_.end() && name == calls_[index].results[0];
        if (facts_.contains(name) &&
            (is_last ||
             (readers != readers_.end() && std::ranges::any_of(readers->second, is_outside))))
          text += "output " + name + "\n";
      }
    }
    // A device is spelled as that of x0.
    if (!outline.inputs.empty())
      boost::replace_all(text, "x0.device", outline.inputs[0].name + ".device");
    try {
      return parse_program(text, "");
    } catch (const ParseError&) {
      return std::nullopt;
    }
  }

  std::optional<Program> program_of(const Indices& part) const {
    std::optional<Program> program = calls_of(part);
    if (!program) return std::nullopt;
    for (Input& input : program->inputs) {
      if (!facts_.contains(input.name)) return std::nullopt;
      const auto like = stand_in(*program, input.name, {{{Role::value, {facts_.at(input.name)}}}},
                                 0, Fidelity::arrangement);
      if (!like) return std::nullopt;
      input = *like;
      // The calls were recorded without autograd, so their results do not say.
      const bool is_result = input.name.starts_with('v') && is_differentiable(input.dtype);
      input.requires_grad = with_backward_ && (input.requires_grad || is_result);
    }
    for (size_t i = 0; i < part.size(); ++i)
      program->calls[i].provenance = provenance_of(calls_[part[i]]);
    cut_largest_sizes(*program);
    return validate(*program) ? std::nullopt : std::optional(tidied(*program));
  }

  const std::vector<RecordedCall>& calls_;
  const bool with_backward_;
  std::vector<std::string> statements_;
  std::map<std::string, TensorFacts> facts_;
  std::map<std::string, Indices> readers_;
  std::vector<Program> parts_;
  std::set<size_t> taken_;
};

}  // namespace

Parts parts_of(const Recording& recording, bool with_backward) {
  return recording.calls.empty() ? Parts() : Cutter(recording, with_backward).parts();
}

std::optional<Program> as_eager_takes_it(Runner& runner, Program part) {
  Verdict verdict = judge(runner, part, Target::eager());
  if (verdict.status == Verdict::Status::invalid) {
    // It may write to what was an intermediate, and is now a leaf.
    for (Input& input : part.inputs) input.requires_grad = false;
    return judge(runner, part, Target::eager()).may_suit_others() ? std::optional(part)
                                                                  : std::nullopt;
  }
  if (verdict.eager.empty()) return part;
  for (size_t i = 0; i < part.outputs.size(); ++i) {
    const auto& output = verdict.eager[0].at(Role::output).at(i);
    if (output && output->requires_grad) part.outputs[i].tangent.emplace();
  }
  return part;
}

}  // namespace stridefuzz
