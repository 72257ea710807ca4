#include "oracle/repro/harness.h"

#include <fmt/format.h>

#include "program/python.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kTraceEachCall = R"(def traced(*inputs):
    return trace(inputs)(*inputs)


)";

constexpr std::string_view kTraceOnce = R"(def meets_guards(graph, inputs):
    fakes = [node.meta["val"] for node in graph.graph.nodes if node.op == "placeholder"]
    try:
        shapes = torch._guards.detect_fake_mode(fakes).shape_env
        return shapes.evaluate_guards_for_args(fakes, inputs, ignore_static=False)
    except Exception:
        return False


def traced(*inputs, graphs=[]):
    if not graphs or not meets_guards(graphs[-1], inputs):
        graphs.append(trace(inputs))
    return graphs[-1](*inputs)


)";

constexpr std::string_view kExport = R"(class Module(torch.nn.Module):
    def forward(self, *inputs):
        return program(*inputs)


def trace(inputs):
{}    exported = torch.export.export(Module(), inputs{})
    lowers = hasattr(exported, "run_decompositions")  # from PyTorch 2.2 on
    return exported.run_decompositions().module() if lowers else exported


)";

constexpr std::string_view kAutomaticSizes =
    "    auto = lambda x: [torch.export.Dim.AUTO] * x.dim() if torch.is_tensor(x) else None\n";

Harness graph_harness(const Target& target, const HarnessOptions& options) {
  const std::string call(target.dynamic && !options.has_one_binding ? kTraceOnce : kTraceEachCall);
  if (target.is("export")) {
    return {.definitions =
                fmt::format(fmt::runtime(kExport), target.dynamic ? kAutomaticSizes : "",
                            target.dynamic ? ", dynamic_shapes=[tuple(map(auto, inputs))]" : "") +
                call};
  }
  return {.imports = "from torch.fx.experimental.proxy_tensor import make_fx\n",
          .definitions =
              fmt::format("def trace(inputs):\n    return make_fx(program, "
                          "tracing_mode=\"symbolic\"{}{})(*inputs)\n\n\n{}",
                          target.is("pre_dispatch") ? ", pre_dispatch=True" : "",
                          options.is_case_file ? ", _allow_non_fake_inputs=True" : "", call)};
}

// Runs under a dispatch mode that applies `change` to the blamed operator.
Harness step_harness(const Cause& cause, std::string_view mode, const std::string& import_before,
                     const std::string& import_after, std::string_view change,
                     const std::string& run) {
  // A crash is known only by the program's call, which may reach the step at fault indirectly.
  const std::string condition = cause.context.empty()
                                    ? "op is " + python_op(cause.op)
                                    : "not any(arg.alias_info for arg in op._schema.arguments)";
  return {.imports = import_before +
                     "from torch.utils._python_dispatch import TorchDispatchMode\n" + import_after,
          .definitions =
              fmt::format("class {}(TorchDispatchMode):\n"
                          "    def __torch_dispatch__(self, op, types, args=(), kwargs=None):\n"
                          "        if {}:\n"
                          "            {}\n"
                          "        return op(*args, **(kwargs or {{}}))\n\n\n",
                          mode, condition, change),
          .run = fmt::format("with {}():\n    {}", mode, run)};
}

Harness fake_harness(bool dynamic, bool is_case_file, const std::string& inputs) {
  const std::string mode = "from torch._subclasses.fake_tensor import FakeTensorMode\n";
  const std::string fakes =
      fmt::format("[mode.from_tensor(x){} for x in {}]",
                  is_case_file ? " if torch.is_tensor(x) else x" : "", inputs);
  const std::string leniency = is_case_file ? "allow_non_fake_inputs=True" : "";
  if (!dynamic) {
    return {
        .imports = mode,
        .run = fmt::format("with FakeTensorMode({}) as mode:\n    actual = observe(program, {})\n",
                           leniency, fakes)};
  }
  return {.imports = "from torch._dispatch.python import enable_python_dispatcher\n" + mode +
                     "from torch.fx.experimental.symbolic_shapes import ShapeEnv\n",
          .run = fmt::format("mode = FakeTensorMode(shape_env=ShapeEnv(){}{})\nfakes = {}\n"
                             "with mode, enable_python_dispatcher():\n"
                             "    actual = observe(program, fakes)\n",
                             is_case_file ? ", " : "", leniency, fakes)};
}

}  // namespace

Harness tracing_harness(const Target& target, const HarnessOptions& options) {
  if (target.is("functionalize")) {
    return {.definitions = "traced = torch.func.functionalize(program)\n\n\n"};
  }
  if (!target.pipeline->is_compiler()) return graph_harness(target, options);
  // With as few options as will do, since the plainest call is the one that users make.
  std::string arguments = "program";
  if (!target.is("inductor")) {
    arguments += fmt::format(", backend=\"{}\"", target.pipeline->backend);
  }
  if (target.dynamic && !options.is_case_file) arguments += ", dynamic=True";
  if (!target.dynamic && !options.has_one_binding) arguments += ", dynamic=False";
  return {.definitions = fmt::format("traced = torch.compile({})\n\n\n", arguments)};
}

// python/stridefuzz/_worker/pipelines.py sets up the pipelines that expose their nodes in the same
// way.
Harness harness_for(const Target& target, const Cause& cause, const HarnessOptions& options,
                    const std::string& inputs) {
  const std::string plain_run = fmt::format("actual = observe(program, {})\n", inputs);
  if (target.is("eager")) return {.run = plain_run};
  if (target.is("fake")) return fake_harness(target.dynamic, options.is_case_file, inputs);
  if (target.is("decomp")) {
    return step_harness(cause, "Decompose", "from torch._decomp import decomposition_table\n", "",
                        "op = decomposition_table.get(op, op)", plain_run);
  }
  if (target.is("relayout")) {
    const std::string copies_of =
        "tree_map_only(torch.Tensor, lambda x: x.clone(memory_format=torch.contiguous_format), ";
    const bool writes = writes_in_place({.op = cause.op});
    const std::string change = writes ? "a, k = " + copies_of +
                                            "(args, kwargs or {}))\n            return op(*args, "
                                            "**(kwargs or {})).copy_(op(*a, **k))"
                                      : "args = " + copies_of + "args)";
    return step_harness(cause, "Contiguous", "", "from torch.utils._pytree import tree_map_only\n",
                        change, plain_run);
  }
  Harness harness = tracing_harness(target, options);
  harness.run = fmt::format("actual = observe(traced, {})\n", inputs);
  return harness;
}

}  // namespace stridefuzz
