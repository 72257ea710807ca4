#include "pipelines/source.h"

#include <boost/algorithm/string.hpp>

#include "program/python.h"

namespace stridefuzz {
namespace {

Holes holes_for(const Target& target, const SourceOptions& options, bool in_worker) {
  return {{"dynamic", target.dynamic},
          {"one_binding", options.one_binding},
          {"is_case_file", options.is_case_file},
          {"one_operator", !options.op.empty()},
          {"in_worker", in_worker},
          {"inquiry", options.inquiry},
          {"inputs", options.inputs},
          {"operator", python_op(options.op)},
          {"options", boost::join(target.pipeline->options, ", ")},
          {"backend", '"' + target.pipeline->backend + '"'}};
}

}  // namespace

std::vector<std::string> source_for_worker(const Target& target, const SourceOptions& options) {
  std::vector<std::string> modules;
  for (const std::string_view text : target.pipeline->sources) {
    const auto [imports, body] =
        fill_template(text, holes_for(target, options, /*in_worker=*/true));
    modules.push_back(boost::join(imports, "\n") + "\n" + body);
  }
  return modules;
}

ReproSource source_for_repro(const Target& target, const SourceOptions& options) {
  ReproSource source;
  std::string& definitions = source.definitions.body;
  for (const std::string_view text : target.pipeline->sources) {
    auto [imports, body] = fill_template(text, holes_for(target, options, /*in_worker=*/false));
    source.definitions.imports.merge(imports);
    definitions += (definitions.empty() ? "" : "\n\n") + body;
  }
  const size_t run = definitions.rfind("def run(");
  source.run =
      boost::replace_all_copy(definitions.substr(definitions.find('\n', run)), "\n    ", "\n");
  boost::replace_all(source.run, "return ", "actual = ");
  definitions.erase(run);
  return source;
}

}  // namespace stridefuzz
