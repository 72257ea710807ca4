#include "program/python.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <functional>

#include "program/regions.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

using Texts = std::vector<std::string>;

std::string commas(const Texts& items) { return fmt::format("{}", fmt::join(items, ", ")); }

std::string tuple(const Texts& items) {
  return "(" + commas(items) + (items.size() == 1 ? ",)" : ")");
}

template <typename Items, typename ToText>
Texts texts_of(const Items& items, const ToText& text_of) {
  Texts texts;
  for (const auto& item : items) texts.push_back(std::invoke(text_of, item));
  return texts;
}

Texts texts_of(const std::vector<Size>& sizes) {
  return texts_of(sizes, [](const Size& size) { return to_text(size); });
}

// The size of the dense dimension that, sliced, gives `size`.
std::string extent_of(const Size& size, int64_t step, int64_t start) {
  if (step == 0) return std::to_string(start + 1);
  if (const auto* constant = std::get_if<int64_t>(&size)) {
    return std::to_string(*constant * step + start);
  }
  return (step == 1 ? "" : fmt::format("{} * ", step)) + to_text(size) +
         (start == 0 ? "" : fmt::format(" + {}", start));
}

std::string slices_of(const Arrangement& arrangement, size_t rank) {
  Texts slices;
  for (size_t dim = 0; dim < rank; ++dim) {
    const int64_t start = arrangement.start_of(dim);
    const int64_t step = arrangement.step_of(dim);
    slices.push_back((start == 0 ? "" : std::to_string(start)) + ":" +
                     (step <= 1 ? "" : fmt::format(":{}", step)));
  }
  while (!slices.empty() && slices.back() == ":") slices.pop_back();
  return slices.empty() ? "" : "[" + commas(slices) + "]";
}

// `dense` gives the expression for a new contiguous tensor of the sizes it is passed.
template <typename Dense>
std::string arranged(const std::vector<Size>& sizes, const Arrangement& arrangement,
                     const Dense& dense) {
  const std::string format = memory_format_of(arrangement.order);
  if (!format.empty() && arrangement.is_dense()) {
    // Unlike contiguous(), clone() sets the strides of size-1 dimensions too.
    return fmt::format("{}.clone(memory_format=torch.{})", dense(texts_of(sizes)), format);
  }
  Texts extents;
  Ints position_of(sizes.size());
  for (size_t position = 0; position < sizes.size(); ++position) {
    const int64_t dim = arrangement.dim_at(position);
    extents.push_back(extent_of(sizes[dim], arrangement.step_of(dim), arrangement.start_of(dim)));
    position_of[dim] = static_cast<int64_t>(position);
  }
  std::string text = dense(extents);
  if (!arrangement.order.empty()) text += fmt::format(".permute({})", fmt::join(position_of, ", "));
  text += slices_of(arrangement, sizes.size());
  if (std::ranges::count(arrangement.step, 0) > 0) {
    text += ".expand(" + commas(texts_of(sizes)) + ")";
  }
  return text;
}

std::string random_tensor(const Input& input, const Texts& sizes) {
  if (is_shell(input.dtype)) {
    Input wide = input;
    wide.dtype = is_float8(input.dtype) ? DType::float32 : DType::int64;
    return fmt::format("{}.to(torch.{})", random_tensor(wide, sizes), name_of(input.dtype));
  }
  std::string options;
  if ((input.dtype != DType::float32 && input.dtype != DType::int64) || !input.among.empty()) {
    options += fmt::format(", dtype=torch.{}", name_of(input.dtype));
  }
  if (!input.among.empty()) {
    return fmt::format("torch.tensor([{}]{}).take(torch.randint({}, {}))", to_text(input.among),
                       options, input.among.size(), tuple(sizes));
  }
  if (is_differentiable(input.dtype)) {
    const std::string arguments = (sizes.empty() ? "()" : commas(sizes)) + options;
    return input.positive ? "torch.rand(" + arguments + ").add(0.5)"
                          : "torch.randn(" + arguments + ")";
  }
  const auto [low, high] = integer_range(input);
  if (input.distinct) {
    Texts factors = texts_of(sizes, [](const std::string& size) {
      return size.find('+') == std::string::npos ? size : "(" + size + ")";
    });
    if (factors.empty()) factors = {"1"};
    return fmt::format("torch.randperm({}{})[:{}]{}", to_text(high), options,
                       fmt::join(factors, " * "),
                       sizes.size() == 1 ? "" : ".view(" + tuple(sizes) + ")");
  }
  return fmt::format("torch.randint({}, {}, {}{})", low, to_text(high), tuple(sizes), options);
}

// Numbers are drawn on the CPU, so that a program gets the same data on every device.
std::string moved_to(std::string_view device) {
  return device == "cpu" ? "" : fmt::format(".to(device=\"{}\")", device);
}

bool is_converted(const Input& input) { return input.at_first || input.subclass || input.wrapper; }

// As a tensor of the input's sizes.
std::string given_values(const Input& input) {
  const std::string numbers =
      fmt::format("torch.tensor([{}]{})", to_text(input.values),
                  input.dtype == DType::float64 ? ", dtype=torch.float64" : "");
  const Texts sizes = texts_of(input.sizes);
  int64_t elements = 1;
  for (const Size& size : input.sizes)
    elements *= std::holds_alternative<int64_t>(size) ? std::get<int64_t>(size) : 0;
  if (elements == std::ssize(input.values))
    return fmt::format("{}.view({})", numbers, tuple(sizes));
  return fmt::format("{}[torch.arange({}) % {}].view({})", numbers,
                     sizes.empty() ? "1" : fmt::format("{}", fmt::join(sizes, " * ")),
                     input.values.size(), tuple(sizes));
}

// These come after all inputs are made, since a later one may lie in this one's storage.
std::string conversions_of(const Input& input, const std::string& indent, bool loops) {
  std::string text;
  if (input.at_first) {
    text +=
        fmt::format("{0}{1} = {1}.to(torch.{2}, copy=True).contiguous(){3}\n", indent, input.name,
                    name_of(*input.at_first), loops ? " if not bindings else " + input.name : "");
  }
  if (input.subclass) text += fmt::format("{0}{1} = {1}.as_subclass(Plain)\n", indent, input.name);
  if (input.wrapper)
    text += fmt::format("{0}{1} = TwoTensor({1}, copy.deepcopy({1}))\n", indent, input.name);
  if (input.requires_grad && is_converted(input))
    text += fmt::format("{}{}.requires_grad_()\n", indent, input.name);
  return text;
}

// What makes the input, before it becomes a subclass or a first call's other kind.
std::string input_expression(const Input& input, const Program& program, std::string_view device) {
  if (input.number) return to_text(*input.number) + (input.dtype == DType::float64 ? " / 4" : "");
  const auto dense = [&](const Texts& sizes) {
    return random_tensor(input, sizes) + moved_to(device);
  };
  std::string text;
  if (const auto* given = std::get_if<ExplicitStrides>(&input.layout)) {
    int64_t storage = 0;
    for (const Binding& binding : program.bindings) {
      storage = std::max(storage, storage_size(input, binding));
    }
    text = fmt::format(
        "{}.as_strided({}, {}{})",
        input.shares.empty() ? dense({std::to_string(storage)}) : input.shares,
        tuple(texts_of(input.sizes)), tuple(texts_of(given->strides)),
        given->offset == Size{0} && input.shares.empty() ? "" : ", " + to_text(given->offset));
  } else {
    text = arranged(input.sizes, std::get<Arrangement>(input.layout), dense);
  }
  if (!input.values.empty()) text += ".copy_(" + given_values(input) + ")";
  if (input.conj) text += ".conj()";
  if (input.neg) text += "._neg_view()";
  return input.requires_grad && !is_converted(input) ? text + ".requires_grad_()" : text;
}

std::string statements_for_inputs(const Program& program, std::string_view device,
                                  const std::string& indent, bool loops) {
  std::string body = indent + "torch.manual_seed(0)\n";
  for (const Input& input : program.inputs) {
    body += indent + input.name + " = " + input_expression(input, program, device) + "\n";
  }
  for (const Input& input : program.inputs) body += conversions_of(input, indent, loops);
  return body;
}

}  // namespace

std::string input_statements(const Program& program, std::string_view device) {
  return statements_for_inputs(program, device, "", /*loops=*/false);
}

std::string preamble_of(const Program& program, const Spellings& spellings) {
  std::string imports;
  if (std::ranges::any_of(spellings,
                          [](const auto& x) { return x.second.find("= F.") != std::string::npos; }))
    imports += "import torch.nn.functional as F\n";
  if (std::ranges::any_of(program.inputs, &Input::wrapper))
    imports += "import copy\nfrom torch.testing._internal.two_tensor import TwoTensor\n";
  const std::vector<Region> regions = regions_of(program);
  if (std::ranges::count(regions, RegionKind::checkpoint, &Region::kind) > 0)
    imports += "import torch.utils.checkpoint\n";
  const bool has_subclass = std::ranges::any_of(program.inputs, &Input::subclass);
  return imports + (imports.empty() ? "" : "\n\n") +
         (has_subclass ? "class Plain(torch.Tensor):\n    pass\n\n\n" : "");
}

std::string tangent_expression(const std::string& output, const Arrangement& arrangement,
                               std::string_view device) {
  std::vector<Size> sizes;
  for (size_t dim = 0; dim < arrangement.rank(); ++dim) {
    sizes.emplace_back(fmt::format("{}.size({})", output, dim));
  }
  return arranged(sizes, arrangement, [&](const Texts& extents) {
    return fmt::format(
        device == "cpu"
            ? fmt::runtime("{0}.new_empty({1}).normal_()")
            : fmt::runtime("{0}.new_empty({1}).copy_(torch.randn({1}, dtype={0}.dtype))"),
        output, extents == texts_of(sizes) ? output + ".shape" : commas(extents));
  });
}

// Each binding starts from the seed, so that dropping one leaves the data of the others alone.
std::string define_make_inputs(const Program& program, std::string_view device) {
  const bool loops = program.bindings != Program{}.bindings;
  const std::string body =
      statements_for_inputs(program, device, std::string(loops ? 8 : 4, ' '), loops);
  const std::string arguments = tuple(texts_of(program.inputs, &Input::name));
  if (!loops) return fmt::format("def make_inputs():\n{}    return [{}]\n", body, arguments);

  const auto group = [](const Texts& items) { return items.size() == 1 ? items[0] : tuple(items); };
  const Texts rows = texts_of(program.bindings, [&](const Binding& binding) {
    return group(texts_of(binding, [](const auto& entry) { return std::to_string(entry.second); }));
  });
  return fmt::format(
      "def make_inputs():\n    bindings = []\n    for {} in [{}]:\n{}"
      "        bindings.append({})\n    return bindings\n",
      group(texts_of(program.bindings[0], &Binding::value_type::first)), commas(rows), body,
      arguments);
}

std::string define_make_tangents(const Program& program, std::string_view device) {
  Texts parameters;
  Texts tangents;
  for (const Output& output : program.outputs) {
    parameters.push_back(program.outputs.size() == 1 ? "y" : fmt::format("y{}", parameters.size()));
    tangents.push_back(
        output.tangent ? tangent_expression(parameters.back(), *output.tangent, device) : "None");
  }
  return fmt::format("def make_tangents({}):\n    torch.manual_seed(1)\n    return [{}]\n",
                     commas(parameters), commas(tangents));
}

std::string python_op(const std::string& op) {
  Texts parts;
  boost::split(parts, op, boost::is_any_of("."));
  std::string text = "torch.ops";
  for (const std::string& part : parts) {
    text = is_python_keyword(part) ? fmt::format("getattr({}, \"{}\")", text, part)
                                   : fmt::format("{}.{}", text, part);
  }
  return text;
}

std::string to_python(const Program& program, std::string_view device) {
  return to_python(program, device, {});
}

std::string to_python(const Program& program, std::string_view device, const Spellings& spellings) {
  std::string text = preamble_of(program, spellings) + define_program(program, device, spellings) +
                     "\n\n" + define_make_inputs(program, device);
  return program.has_backward() ? text + "\n\n" + define_make_tangents(program, device) : text;
}

}  // namespace stridefuzz
