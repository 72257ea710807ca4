#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "oracle/repro/observe.h"
#include "oracle/repro/repro.h"
#include "pipelines/arbiters.h"
#include "pipelines/source.h"
#include "program/device.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

using Words = std::vector<std::string>;

std::string lines_of(std::string_view text, std::string_view indent = "") {
  Words lines;
  boost::split(lines, text, boost::is_any_of("\n"));
  std::string kept;
  for (const std::string& line : lines) {
    if (!boost::trim_copy(line).empty()) kept += fmt::format("{}{}\n", indent, line);
  }
  return kept;
}

std::string paragraph(std::string_view text) {
  const std::string lines = lines_of(text);
  return lines.empty() ? "" : lines + "\n";
}

std::string with_commas(const Words& words) { return boost::join(words, ", "); }

class ShortWriter {
 public:
  ShortWriter(Finding finding, const Environment& environment)
      : finding_(std::move(finding)), environment_(environment) {
    for (const auto& entry : program_.bindings[0]) symbols_.push_back(entry.first);
    for (const Input& input : program_.inputs) inputs_.push_back(input.name);
    // Whole inputs are made contiguous, and what an operator writes to is also its result.
    if (!blames_eager_) return;
    finding_.target = on_contiguous_tensors();
    if (evidence_.site && evidence_.site->role == Role::input)
      finding_.evidence.site = {Role::output, 0};
  }

  ShortScript write() const {
    SourceOptions options = source_options_for(program_);
    options.is_short = true;
    options.backward = program_.has_backward();
    options.one_output = program_.outputs.size() == 1;
    options.one_binding = options.one_binding || finding_.form.compiles_by_default;
    options.op = finding_.cause.is_in_rule() ? finding_.cause.op.value_or("") : "";
    options.inputs = with_commas(symbols_);
    options.device = device_;
    const Target& target = finding_.target;
    auto [pipeline, run] = source_for_repro(
        {target.pipeline, target.dynamic && !finding_.form.compiles_by_default}, options);
    boost::replace_all(run, ", )", ")");
    if (blames_eager_) boost::replace_all(run, "actual = ", "expected = ");

    std::string definitions = preamble_of(program_, finding_.form.public_calls) +
                              define_program(program_, device_, finding_.form.public_calls);
    move_imports(definitions, pipeline.imports);
    const bool needs_prelude = finding_.needs_prelude || has_custom_call(program_);
    std::string text =
        (needs_prelude ? environment_.prelude + "\n" : "") + paragraph(environment_.imports);
    text += paragraph(import_lines(pipeline.imports)) + paragraph(definitions) +
            paragraph(define_observe()) + lines_of(pipeline.body) + loop_over_bindings();

    const std::string indent = symbols_.empty() ? "" : "    ";
    const auto [before, failing] = main_statements(run);
    text += lines_of(before, indent);
    const auto line = static_cast<size_t>(std::ranges::count(text, '\n') + 1);
    return {text + lines_of(failing, indent), is_fatal(evidence_.kind) ? 0 : line};
  }

 private:
  std::string observing(const std::string& function) const {
    return fmt::format("observe({}{}{})", function, symbols_.empty() ? "" : ", ",
                       with_commas(symbols_));
  }

  std::string define_observe() const {
    const Holes holes = holes_of_observe(finding_);
    const auto hole = [&](const char* name) {
      std::string text = std::get<std::string>(holes.at(name));
      for (size_t i = 0; i < inputs_.size(); ++i)
        boost::replace_all(text, fmt::format("inputs[{}]", i), inputs_[i]);
      return text == "inputs" ? "[" + with_commas(inputs_) + "]" : text;
    };
    std::string body = input_statements(program_, device_);
    const std::string call = "fn(" + with_commas(inputs_) + ")";
    if (!program_.has_backward() && (!evidence_.site || hole("observed") == "y"))
      return "def " + observing("fn") + ":\n" + lines_of(body + "return " + call, "    ");
    body += "y = " + call + "\n";
    Words roots;
    Words tangents;
    for (size_t i = 0; i < program_.outputs.size(); ++i) {
      if (!program_.outputs[i].tangent) continue;
      roots.push_back(program_.outputs.size() == 1 ? "y" : fmt::format("y[{}]", i));
      tangents.push_back(tangent_expression(roots.back(), *program_.outputs[i].tangent, device_));
    }
    if (!roots.empty()) {
      const std::string more = hole("grad_options");
      body += fmt::format("torch.manual_seed(1)\ngrads = torch.autograd.grad([{}], {}, [{}]{})\n",
                          with_commas(roots), hole("sources"), with_commas(tangents),
                          more.empty() ? "" : ", " + more);
    }
    body += "return " + (evidence_.site ? hole("observed") : "grads");
    return "def " + observing("fn") + ":\n" + lines_of(body, "    ");
  }

  std::string loop_over_bindings() const {
    Words rows;
    for (const Binding& binding : program_.bindings) {
      Words values;
      for (const auto& entry : binding) values.push_back(std::to_string(entry.second));
      rows.push_back(values.size() == 1 ? values[0] : "(" + with_commas(values) + ")");
    }
    return symbols_.empty()
               ? ""
               : fmt::format("for {} in [{}]:\n", with_commas(symbols_), with_commas(rows));
  }

  // The result goes back to its own dtype before a backward, so that it gets the same tangent.
  std::string baseline() const {
    const bool trains = program_.has_backward();
    if (!finding_.form.has_default_tolerances || blames_eager_ || has_shared_inputs(program_) ||
        evidence_.site.value().role == Role::input || (trains && program_.outputs.size() > 1))
      return "";
    Words widened;
    for (const Input& x : program_.inputs)
      widened.push_back(x.name + (is_floating(x.dtype) && !x.number ? ".double()" : ""));
    const std::string names = with_commas(inputs_);
    const std::string wide = fmt::format("lambda {}: program({}){}", names, with_commas(widened),
                                         trains ? ".to(program(" + names + ").dtype)" : "");
    return observing(wide);
  }

  // Those that pass, and those that fail while the bug is there.
  std::pair<std::string, std::string> main_statements(const std::string& run) const {
    const std::string eager = observing("program");
    if (is_fatal(evidence_.kind)) return {"", run};
    if (evidence_.kind == Kind::error) return {eager + "  # eager runs\n", run};
    if (evidence_.kind == Kind::accepts) {
      return {"", fmt::format("try:\n{}except RuntimeError:\n    pass  # as in eager\nelse:\n"
                              "    raise AssertionError(\"it runs, where eager raises\")\n",
                              lines_of(run, "    "))};
    }
    const std::string both =
        fmt::format("{} = {}\n{}\n", blames_eager_ ? "actual" : "expected", eager, run);
    if (evidence_.kind != Kind::value)
      return {both, "assert actual == expected, (actual, expected)"};
    const std::string tolerance =
        evidence_.tolerance == 0 ? ""
        : finding_.form.has_default_tolerances
            ? ", equal_nan=True"
            : fmt::format(", rtol={:.2g}, atol={:.2g}, equal_nan=True",
                          evidence_.relative_tolerance, evidence_.tolerance);
    const std::string printed =
        baseline().empty() ? R"(print(f"{expected=}\n{actual=}"))"
                           : R"(print(f"{expected=}\n{actual=}\nfloat64:", )" + baseline() + ")";
    return {both + printed, "torch.testing.assert_close(actual, expected" + tolerance + ")"};
  }

  Finding finding_;
  const Environment& environment_;
  const Program& program_ = finding_.subject.program();
  const Mismatch& evidence_ = finding_.evidence;
  const bool blames_eager_ = finding_.target.pipeline->role.checks_eager &&
                             finding_.target.pipeline->role.checks == nullptr;
  const std::string device_ = tensor_device(environment_.device);
  Words symbols_;
  Words inputs_;
};

}  // namespace

std::optional<ShortScript> write_short_script(const Finding& finding,
                                              const Environment& environment) {
  if (finding.subject.is_scenario()) return write_short_scenario(finding, environment);
  const Mismatch& evidence = finding.evidence;
  if (finding.subject.is_case() || finding.target == by_finite_differences() ||
      evidence.kind == Kind::hang ||
      (is_arbiter(finding.target) && evidence.kind == Kind::accepts) ||
      std::ranges::any_of(finding.subject.program().inputs,
                          [](const Input& x) { return x.at_first.has_value(); }))
    return std::nullopt;
  return ShortWriter(finding, environment).write();
}

}  // namespace stridefuzz
