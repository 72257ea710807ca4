#include "pipelines/source.h"

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "program/operators.h"
#include "program/python.h"

namespace stridefuzz {
namespace {

// One function, so that its names meet none of a program's or a user's.
std::string simulator_of(const Pipeline& pipeline) {
  std::string source = "def simulator():\n";
  for (const std::string_view module : pipeline.code.simulator) {
    std::istringstream lines{std::string(module)};
    for (std::string line; std::getline(lines, line);) {
      if (!line.empty() && !line.starts_with("from .")) source += "    " + line + "\n";
    }
    source += "\n";
  }
  return source + "    return backend\n";
}

Holes holes_for(const Target& target, const SourceOptions& options, bool in_worker) {
  using enum OptionOwner;
  const Pipeline& pipeline = *target.pipeline;
  const bool is_simulated = pipeline.is_simulated_on(options.device);
  const CompilerOptions taken = pipeline.takes_options() ? options.compiler : CompilerOptions{};
  const CompilerOptions for_aot = owned_by({aot}, taken);
  const CompilerOptions for_backend =
      is_simulated ? owned_by({inductor, simulator}, taken) : owned_by({inductor}, taken);
  std::vector<std::string> keywords = pipeline.code.keywords;
  if (pipeline.is_compiler()) std::ranges::copy(options.keywords, std::back_inserter(keywords));
  if (is_simulated) keywords.emplace_back("backend=simulator()");
  if (!for_backend.empty()) keywords.push_back("options=" + python_dict(for_backend));
  return {{"simulated", is_simulated},
          {"on_gpu", options.device != "cpu"},
          {"has_aot_options", !for_aot.empty()},
          {"aot_options", python_dict(for_aot)},
          {"inductor_options", python_dict(owned_by({inductor}, taken))},
          {"guards",
           pipeline.code.builds_kernels && options.device == "cpu" && is_on(taken, kGuardsBuffers)},
          {"marks_sizes", target.dynamic && !options.is_case_file && is_on(taken, kMarksSizes)},
          {"varying_sizes", options.varying_sizes},
          {"captures", options.captures},
          {"keeps_eagers_random_numbers",
           options.is_seeded &&
               (pipeline.takes_options() || (pipeline.code.is_users && options.is_case_file))},
          {"freezes", options.freezes && pipeline.takes_options()},
          {"has_weights", options.freezes && pipeline.takes_options() && !options.weights.empty()},
          {"weights", to_text(Arg(Ints(options.weights.begin(), options.weights.end())))},
          {"keeps_state", options.keeps_state && pipeline.promises.holds_buffers},
          {"trusts_strings", options.trusts_strings},
          {"dynamic", target.dynamic},
          {"one_binding", options.one_binding},
          {"is_case_file", options.is_case_file},
          {"one_operator", !options.op.empty()},
          {"in_worker", in_worker},
          {"inquiry", options.inquiry},
          {"is_short", options.is_short},
          {"backward", options.backward},
          {"one_output", options.one_output},
          {"inputs", options.inputs},
          {"operator", python_op(options.op)},
          {"keywords", boost::join(keywords, ", ")},
          {"exporter_name", '"' + pipeline.code.exporter + '"'},
          {"backend", '"' + target.pipeline->code.backend + '"'}};
}

// The inputs that calls only read, and never as their first operand, as they read a layer's.
std::vector<size_t> weights_of(const Program& program) {
  std::set<std::string> others;
  for (const Call& call : program.calls) {
    const std::vector<std::string> operands = call.operands();
    const bool may_change = may_write(call) || has_trait(call.op, OpTrait::view);
    others.insert(operands.begin(),
                  may_change || operands.empty() ? operands.end() : operands.begin() + 1);
  }
  for (const Output& output : program.outputs) others.insert(output.name);
  std::vector<size_t> weights;
  for (size_t i = 0; i < program.inputs.size() && !has_shared_inputs(program); ++i) {
    const Input& x = program.inputs[i];
    if (!others.contains(x.name) && !x.number && !x.subclass && !x.wrapper) weights.push_back(i);
  }
  return weights;
}

std::string varying_sizes_of(const Program& program) {
  Args places;
  for (int64_t number = 0; const Input& input : program.inputs) {
    for (int64_t dim = 0; dim < std::ssize(input.sizes); ++dim) {
      if (!std::holds_alternative<int64_t>(input.sizes[dim]))
        places.emplace_back(Ints{number, dim});
    }
    ++number;
  }
  return to_text(Arg::list(places));
}

}  // namespace

SourceOptions source_options_for(const Program& program) {
  return {.one_binding = program.bindings.size() == 1,
          .compiler = program.options,
          .captures = has_mark(program, &Marks::captured),
          .is_seeded = has_mark(program, &Marks::seeded),
          .freezes = freezes(program.options),
          .weights = freezes(program.options) ? weights_of(program) : std::vector<size_t>(),
          .varying_sizes = is_on(program.options, kMarksSizes) ? varying_sizes_of(program) : ""};
}

std::vector<std::string> source_for_worker(const Target& target, const SourceOptions& options) {
  std::vector<std::string> modules;
  if (!options.inquiry && target.pipeline->is_simulated_on(options.device))
    modules.push_back(simulator_of(*target.pipeline));
  for (const std::string_view text : target.pipeline->code.sources) {
    const auto [imports, body] =
        fill_template(text, holes_for(target, options, /*in_worker=*/true));
    modules.push_back(boost::join(imports, "\n") + "\n" + body);
  }
  return modules;
}

ReproSource source_for_repro(const Target& target, const SourceOptions& options) {
  ReproSource source;
  std::string& definitions = source.definitions.body;
  if (target.pipeline->is_simulated_on(options.device))
    definitions = simulator_of(*target.pipeline);
  for (const std::string_view text : target.pipeline->code.sources) {
    auto [imports, body] = fill_template(text, holes_for(target, options, /*in_worker=*/false));
    source.definitions.imports.merge(imports);
    definitions += (definitions.empty() || body.empty() ? "" : "\n\n") + body;
  }
  const size_t run = definitions.rfind("def run(");
  source.run =
      boost::replace_all_copy(definitions.substr(definitions.find('\n', run)), "\n    ", "\n");
  boost::replace_all(source.run, "return ", "actual = ");
  definitions.erase(run);
  return source;
}

}  // namespace stridefuzz
