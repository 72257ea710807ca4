#include <fmt/format.h>
#include <fmt/ranges.h>

#include "program/text.h"

namespace stridefuzz {
namespace {

std::string list_text(const std::vector<Size>& sizes) {
  std::vector<std::string> items;
  items.reserve(sizes.size());
  for (const Size& size : sizes) items.push_back(to_text(size));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string attributes(const Arrangement& arrangement) {
  std::string text;
  if (const std::string format = memory_format_of(arrangement.order); !format.empty()) {
    text += " " + format;
  } else if (!arrangement.order.empty()) {
    text += fmt::format(" order={}", arrangement.order);
  }
  if (!arrangement.step.empty()) text += fmt::format(" step={}", arrangement.step);
  if (!arrangement.start.empty()) text += fmt::format(" start={}", arrangement.start);
  return text;
}

std::string attributes(const ExplicitStrides& given) {
  return " strides=" + list_text(given.strides) +
         (given.offset == Size{0} ? "" : " offset=" + to_text(given.offset)) +
         (given.storage == 0 ? "" : fmt::format(" storage={}", given.storage));
}

template <typename Owner, typename Flags>
std::string flags_of(const Owner& owner, const Flags& flags) {
  std::string text;
  for (const auto& [name, flag] : flags) {
    if (owner.*flag) text += fmt::format(" {}", name);
  }
  return text;
}

std::string line_of(const Input& input) {
  return fmt::format(
      "input {}: {}{}{}{}{}{}\n", input.name, name_of(input.dtype), list_text(input.sizes),
      std::visit([](const auto& layout) { return attributes(layout); }, input.layout),
      input.shares.empty() ? "" : " shares=" + input.shares,
      input.below ? " below=" + to_text(*input.below) : "", flags_of(input, kInputFlags));
}

}  // namespace

std::string results_text(const Call& call) {
  return fmt::format("{}{}", fmt::join(call.results, ", "),
                     call.unpacks && call.results.size() == 1 ? "," : "");
}

std::string to_text(const CompilerOptions& options) {
  std::vector<std::string> items;
  items.reserve(options.size());
  for (const auto& [name, value] : options) items.push_back(name + "=" + to_text(value));
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string to_text(const Program& program) {
  std::string text =
      fmt::format("stridefuzz program {}\n", program.options.empty() ? 1 : kProgramFormatVersion);
  for (const auto& option : program.options)
    text += "option " + to_text(CompilerOptions{option}) + "\n";
  if (program.bindings != Program{}.bindings) {
    for (const Binding& binding : program.bindings) {
      text += "bind";
      for (const auto& [symbol, value] : binding) text += fmt::format(" {}={}", symbol, value);
      text += "\n";
    }
  }
  for (const Input& input : program.inputs) text += line_of(input);
  for (const Call& call : program.calls) {
    text += fmt::format("{} = {}({}){}\n", results_text(call), call.op, to_text(call.args),
                        flags_of(call.marks, kMarks));
  }
  for (const Output& output : program.outputs) {
    text += fmt::format("output {}{}\n", output.name,
                        output.tangent ? " tangent" + attributes(*output.tangent) : "");
  }
  for (const auto& [id, pipeline, is_accepted] : program.expected) {
    text += fmt::format("{} {}{}\n", is_accepted ? "expect" : "found", id,
                        pipeline.empty() ? "" : " in " + pipeline);
  }
  return text;
}

}  // namespace stridefuzz
