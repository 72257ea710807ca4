#include "program/program.h"

#include <algorithm>
#include <map>

namespace stridefuzz {

std::pair<int64_t, Size> integer_range(const Input& input) {
  if (input.below) return {0, *input.below};
  const bool is_signed = input.dtype != DType::boolean && input.dtype != DType::uint8;
  return {input.positive ? 1 : is_signed ? -4 : 0, input.dtype == DType::boolean ? 2 : 5};
}

bool Program::has_backward() const {
  return std::ranges::any_of(outputs, [](const Output& out) { return out.tangent.has_value(); });
}

std::vector<std::string> Program::value_names() const {
  std::vector<std::string> names;
  names.reserve(inputs.size() + calls.size());
  for (const Input& input : inputs) names.push_back(input.name);
  for (const Call& call : calls)
    names.insert(names.end(), call.results.begin(), call.results.end());
  return names;
}

std::set<std::string> Program::used_names() const {
  std::set<std::string> used;
  for (const Call& call : calls) {
    for_each_arg(call.args, [&](const Arg& arg) {
      if (arg.names_a_value()) used.insert(arg.text);
    });
  }
  for (const Output& output : outputs) used.insert(output.name);
  return used;
}

Size Program::size_with_values(const Ints& values) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) return values.front();
  for (const auto& entry : bindings.front()) {
    const auto value_in = [&](const Binding& binding) { return binding.at(entry.first); };
    if (std::ranges::equal(bindings, values, {}, value_in)) return entry.first;
  }
  size_t number = bindings.front().size();
  while (bindings.front().contains("s" + std::to_string(number))) ++number;
  const std::string symbol = "s" + std::to_string(number);
  for (size_t i = 0; i < bindings.size(); ++i) bindings[i][symbol] = values[i];
  return symbol;
}

std::string short_name(const std::string& op) {
  const size_t begin = op.find('.') + 1;
  return op.substr(begin, op.rfind('.') - begin);
}

std::string aten_schema_name(std::string_view name) {
  return "aten." + std::string(name) + (name.find('.') == std::string_view::npos ? ".default" : "");
}

bool writes_in_place(const Call& call) {
  const std::string name = short_name(call.op);
  if (name.ends_with("__") ? name.starts_with("__i") : name.ends_with('_')) return true;
  return std::ranges::any_of(call.args, [](const Arg& arg) {
    return arg.kind == Arg::Kind::keyword && arg.text == "out";
  });
}

namespace {

template <typename Rename>
void rename_uses(Program& program, const Rename& rename) {
  for (Call& call : program.calls) {
    for_each_arg(call.args, [&](Arg& arg) {
      if (arg.names_a_value()) rename(arg.text);
    });
  }
  for (Output& output : program.outputs) rename(output.name);
}

}  // namespace

void replace_uses(Program& program, const std::string& from, const std::string& to) {
  rename_uses(program, [&](std::string& name) {
    if (name == from) name = to;
  });
}

Program tidied(Program program) {
  const std::set<std::string> used = program.used_names();
  std::erase_if(program.inputs, [&](const Input& input) { return !used.contains(input.name); });

  const std::vector<Binding> old_bindings = program.bindings;
  for (Binding& binding : program.bindings) binding.clear();
  std::map<std::string, std::string> names;
  for (Input& input : program.inputs) {
    for_each_size(input, [&](Size& size) {
      Ints values;
      for (const Binding& binding : old_bindings) values.push_back(evaluate(size, binding));
      size = program.size_with_values(values);
    });
    input.name = names.emplace(input.name, "x" + std::to_string(names.size())).first->second;
  }
  for (Call& call : program.calls) {
    for (std::string& result : call.results) {
      const size_t number = names.size() - program.inputs.size();
      result = names.emplace(result, "v" + std::to_string(number)).first->second;
    }
  }
  rename_uses(program, [&](std::string& name) { name = names.at(name); });
  return program;
}

}  // namespace stridefuzz
