#include "program/program.h"

#include <algorithm>
#include <map>

namespace stridefuzz {

std::pair<int64_t, Size> integer_range(const Input& input) {
  if (input.below) return {0, *input.below};
  const bool is_signed =
      input.dtype != DType::boolean && input.dtype != DType::uint8 && !is_shell(input.dtype);
  return {input.positive ? 1 : is_signed ? -4 : 0, input.dtype == DType::boolean ? 2 : 5};
}

int64_t storage_size(const Input& input, const Binding& binding) {
  const auto* given = std::get_if<ExplicitStrides>(&input.layout);
  return std::max(geometry_of(input.sizes, input.layout, binding).storage_size(),
                  given != nullptr ? given->storage : 0);
}

std::vector<std::string> Call::operands() const {
  std::vector<std::string> names;
  for_each_arg(args, [&](const Arg& arg) {
    if (arg.kind == Arg::Kind::tensor) names.push_back(arg.text);
  });
  return names;
}

bool Program::has_backward() const {
  return std::ranges::any_of(outputs, [](const Output& out) { return out.tangent.has_value(); });
}

std::vector<std::string> Program::value_names() const {
  std::vector<std::string> names;
  names.reserve(inputs.size() + calls.size());
  for (const Input& input : inputs) names.push_back(input.name);
  for (const Call& call : calls) {
    names.insert(names.end(), call.results.begin(), call.results.end());
  }
  return names;
}

size_t Program::index_of(const std::string& value_name) const {
  const std::vector<std::string> names = value_names();
  return std::ranges::find(names, value_name) - names.begin();
}

std::set<std::string> Program::used_names() const {
  std::set<std::string> used;
  for (const Call& call : calls) {
    for_each_arg(call.args, [&](const Arg& arg) {
      if (arg.names_a_value()) used.insert(arg.text);
    });
  }
  for (const Output& output : outputs) used.insert(output.name);
  for (const Input& input : inputs) {
    if (!input.shares.empty() && used.contains(input.name)) used.insert(input.shares);
  }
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

bool has_shared_inputs(const Program& program) {
  return std::ranges::any_of(program.inputs, [](const Input& x) { return !x.shares.empty(); });
}

bool has_mark(const Program& program, bool Marks::*mark) {
  return std::ranges::any_of(program.calls, [&](const Call& call) { return call.marks.*mark; });
}

bool has_given_values(const Program& program) {
  return std::ranges::any_of(program.inputs, [](const Input& x) { return !x.values.empty(); });
}

void drop_backward(Program& program) {
  for (Input& input : program.inputs) input.requires_grad = false;
  for (Output& output : program.outputs) output.tangent.reset();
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

Program side_by_side(const std::vector<Program>& programs) {
  Program all{.options = programs.at(0).options};
  for (const Program& program : programs) {
    all.bindings.resize(std::max(all.bindings.size(), program.bindings.size()));
  }
  for (size_t number = 0; number < programs.size(); ++number) {
    Program part = programs[number];
    const auto rename = [&](std::string& name) { name += "_" + std::to_string(number); };
    part.bindings.resize(all.bindings.size(), Binding(part.bindings.back()));
    rename_uses(part, rename);
    for (Input& input : part.inputs) {
      rename(input.name);
      if (!input.shares.empty()) rename(input.shares);
      for_each_size(
          input, [&](Size& size) { size = all.size_with_values(values_of(size, part.bindings)); });
      all.inputs.push_back(input);
    }
    for (Call& call : part.calls) {
      std::ranges::for_each(call.results, rename);
      all.calls.push_back(call);
    }
    all.outputs.insert(all.outputs.end(), part.outputs.begin(), part.outputs.end());
  }
  return tidied(all);
}

Program tidied(Program program) {
  const std::set<std::string> used = program.used_names();
  std::erase_if(program.inputs, [&](const Input& input) { return !used.contains(input.name); });

  const std::vector<Binding> old_bindings = program.bindings;
  for (Binding& binding : program.bindings) binding.clear();
  std::map<std::string, std::string> names;
  for (Input& input : program.inputs) {
    for_each_size(
        input, [&](Size& size) { size = program.size_with_values(values_of(size, old_bindings)); });
    if (!input.shares.empty()) input.shares = names.at(input.shares);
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
