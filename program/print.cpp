#include <fmt/format.h>
#include <fmt/ranges.h>

#include "program/regions.h"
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
  std::string text =
      fmt::format("input {}: {}{}{}", input.name, name_of(input.dtype), list_text(input.sizes),
                  std::visit([](const auto& layout) { return attributes(layout); }, input.layout));
  if (!input.shares.empty()) text += " shares=" + input.shares;
  if (input.below) text += " below=" + to_text(*input.below);
  if (!input.among.empty()) text += " among=[" + to_text(input.among) + "]";
  if (!input.values.empty()) text += " values=[" + to_text(input.values) + "]";
  if (input.number) text += " number=" + to_text(*input.number);
  if (input.at_first) text += fmt::format(" at_first={}", name_of(*input.at_first));
  return text + flags_of(input, kInputFlags) + "\n";
}

bool needs_version_3(const Input& input) {
  return !input.among.empty() || input.number || input.at_first || input.subclass ||
         input.wrapper || is_shell(input.dtype);
}

bool needs_version_3(const Call& call) {
  bool needs =
      is_delimiter(call) || call.marks.captured || call.marks.seeded || call.marks.rejected;
  for_each_arg(call.args, [&](const Arg& arg) {
    const bool computes = arg.kind == Arg::Kind::arithmetic || arg.kind == Arg::Kind::function;
    const bool is_new_dtype =
        arg.kind == Arg::Kind::constant &&
        (is_quantized_dtype(arg.text) || is_shell(dtype_named(arg.text).value_or(DType::float32)));
    needs = needs || is_new_dtype || (computes && !is_size_expression(arg));
  });
  return needs;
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

std::string to_text(const Prerequisites& prerequisites) {
  std::string text(prerequisites.empty() ? "" : kRequires);
  for (const auto& [name, value] : prerequisites)
    text += fmt::format(" {}={}", name, to_text(Arg::string(value)));
  return text;
}

bool has_later_constructs(const Program& program) {
  const auto needs = [](const auto& statement) { return needs_version_3(statement); };
  return has_given_values(program) || std::ranges::any_of(program.inputs, needs) ||
         std::ranges::any_of(program.calls, needs);
}

int format_version_of(const Program& program) {
  const auto is_string = [](const auto& option) { return option.second.kind == Arg::Kind::string; };
  if (!program.prerequisites.empty() || std::ranges::any_of(program.options, is_string)) return 5;
  if (has_given_values(program)) return 4;
  if (has_later_constructs(program) || !program.device.empty()) return 3;
  return program.options.empty() ? 1 : 2;
}

std::string to_text(const Program& program) {
  std::string text = fmt::format("stridefuzz program {}\n", format_version_of(program));
  if (!program.device.empty()) text += "device " + program.device + "\n";
  if (!program.prerequisites.empty()) text += to_text(program.prerequisites) + "\n";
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
  const std::vector<size_t> depths = depths_of(program);
  for (size_t index = 0; index < program.calls.size(); ++index) {
    const Call& call = program.calls[index];
    const std::optional<Delimiter> delimiter = delimiter_of(call.op);
    const bool opens = delimiter && delimiter->part != Delimiter::Part::end && depths[index] > 0;
    text.append(2 * (depths[index] - (opens ? 1 : 0)), ' ');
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
