#pragma once

#include <functional>

#include "oracle/blame/judge.h"
#include "program/operators.h"

namespace stridefuzz {

// A PyTorch in which every value has the sizes and the dtype of the program's first input, and in
// which Inductor's steps are wrong as a test says.
class FakeInductor : public Runner {
 public:
  struct Fault {
    CompilerStep step;
    std::function<bool(const Program&)> is_triggered = [](const Program&) { return true; };
    bool is_only_in_cpp = false;
    double error = 4;
  };

  std::vector<Fault> faults;
  int compiles = 0;

  Report run(const Program& program, const Target& target) override {
    return run_without({}, program, target);
  }

  Report run_without(const std::vector<CompilerStep>& left_out, const Program& program,
                     const Target& target) override {
    if (program.inputs.empty()) return {{Run{.invalid = Error{"RuntimeError"}}}};
    const Input& first = program.inputs[0];
    Run run;
    const auto add = [&](Role role, size_t count, size_t first_alias) {
      for (size_t i = 0; i < count; ++i) {
        run.eager[role].emplace_back(
            TensorFacts{.geometry = geometry_of(first.sizes, Arrangement{}, program.bindings[0]),
                        .dtype = std::string(name_of(first.dtype)),
                        .alias = first_alias + i});
      }
    };
    add(Role::value, program.value_names().size(), 0);
    add(Role::input, program.inputs.size(), 0);
    add(Role::output, program.outputs.size(), program.inputs.size());
    run.traced = run.eager;
    if (!target.pipeline->takes_options()) return {{run}};
    ++compiles;
    run.compiler_steps = steps_of(program, left_out);
    for (const Fault& fault : faults) {
      // Which output it spoils is not followed.
      for (size_t output = 0; output < program.outputs.size(); ++output)
        if (std::ranges::count(run.compiler_steps, fault.step) > 0 &&
            std::ranges::count(left_out, fault.step) == 0 && fault.is_triggered(program) &&
            (!fault.is_only_in_cpp || target.pipeline->code.builds_kernels))
          run.values[{Role::output, output}] = {{1}, {1 + fault.error}, {{1}, {1}}};
    }
    return {{run}};
  }

  static CompilerStep lowering(const std::string& op) { return {CompilerStep::Kind::lowering, op}; }

 private:
  // sinh and cosh are decomposed into exp, and the loops of cumsum and cumprod scan.
  static std::vector<CompilerStep> steps_of(const Program& program,
                                            const std::vector<CompilerStep>& left_out) {
    using enum CompilerStep::Kind;
    std::vector<CompilerStep> steps;
    if (program.calls.size() > 1) steps = {{scheduler, "fusion"}, {decision, "vertical_fusion"}};
    if (std::ranges::count(program.calls, "aten.tan.default", &Call::op) > 1)
      steps.push_back({pattern, "two_tangents"});
    std::vector<CompilerStep> later;
    for (auto call = program.calls.rbegin(); call != program.calls.rend(); ++call) {
      const std::string name = short_name(call->op);
      const bool is_decomposed = name == "sinh" || name == "cosh";
      if (is_decomposed) later.push_back({decomposition, call->op});
      if (!is_decomposed || std::ranges::count(left_out, later.back()) == 0)
        steps.push_back({lowering, is_decomposed ? "aten.exp.default" : call->op});
      if (name.starts_with("cum") && std::ranges::count(left_out, steps.back()) == 0)
        later.push_back({construct, "scan"});
    }
    steps.insert(steps.end(), later.begin(), later.end());
    return steps;
  }
};

}  // namespace stridefuzz
