// A program's calls as a Python function.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "program/python.h"
#include "program/regions.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

using Names = std::vector<std::string>;

std::string listed(const Names& names) { return fmt::format("{}", fmt::join(names, ", ")); }

std::string as_tuple(const Names& names) {
  return "(" + listed(names) + (names.size() == 1 ? ",)" : ")");
}

std::string indented(std::string_view lines) {
  std::string text;
  for (const char c : lines) {
    if ((text.empty() || text.back() == '\n') && c != '\n') text += "    ";
    text += c;
  }
  return text;
}

std::string autocast_on(std::string_view device, const std::string& keyword = "") {
  return fmt::format("torch.autocast(\"{}\", torch.bfloat16{})", device, keyword);
}

std::string marked(const Marks& marks, const std::string& lines, std::string_view device) {
  Names modes;
  if (marks.no_grad) modes.emplace_back("torch.no_grad()");
  if (marks.autocast) modes.push_back(autocast_on(device));
  return std::string(marks.after_break ? "torch._dynamo.graph_break()\n" : "") +
         (marks.seeded ? "torch.manual_seed(1)\n" : "") +
         (modes.empty() ? lines : "with " + listed(modes) + ":\n" + indented(lines));
}

class FunctionWriter {
 public:
  FunctionWriter(const Program& program, std::string_view device, bool is_recorded,
                 Spellings spellings = {})
      : program_(program),
        device_(device),
        is_recorded_(is_recorded),
        spellings_(std::move(spellings)) {
    for (const Region& region : regions_of(program)) regions_.emplace(region.begin(), region);
  }

  std::string write() {
    Names parameters;
    Names outputs;
    if (is_recorded_) parameters.emplace_back("recorder");
    for (const Input& input : program_.inputs) parameters.push_back(input.name);
    for (const Output& output : program_.outputs) outputs.push_back(output.name);
    const std::string body = statements(0, program_.calls.size(), /*is_outermost=*/true);
    return fmt::format("{}def {}program({}):\n{}    return {}\n", is_recorded_ ? "" : classes_,
                       is_recorded_ ? "recorded_" : "", listed(parameters), indented(body),
                       listed(outputs));
  }

 private:
  const Call& delimiter(const Region& region, size_t which) const {
    return program_.calls[region.delimiters[which]];
  }

  std::string statements(size_t first, size_t last, bool is_outermost = false) {
    std::string text;
    for (size_t index = first; index < last; ++index) {
      const Call& call = program_.calls[index];
      const auto found = regions_.find(index);
      if (found == regions_.end()) {
        text += spellings_.contains(index)
                    ? marked(call.marks, spellings_.at(index) + "\n", device_)
                    : python_statement(call, device_);
        continue;
      }
      const Region& region = found->second;
      const std::string lines =
          definitions(region) + marked(call.marks, invocation(region), device_);
      text += is_recorded_ && is_outermost ? recorded(region, lines) : lines;
      index = region.end();
    }
    return text;
  }

  std::string recorded(const Region& region, const std::string& lines) const {
    size_t inner_values = 0;
    for (size_t index = region.begin(); index < region.end(); ++index)
      inner_values += program_.calls[index].results.size();
    return fmt::format("recorder.enter()\n{}recorder.leave({}, {}, [{}])\n", lines,
                       region.end() - region.begin() + 1, inner_values,
                       listed(program_.calls[region.end()].results));
  }

  std::string block_body(const Region& region, size_t block) {
    const Names results = delimiter(region, block + 1).operands();
    const bool is_test = region.kind == RegionKind::while_loop && block == 0;
    return fmt::format("{}return {}\n",
                       statements(region.delimiters[block] + 1, region.delimiters[block + 1]),
                       region.kind == RegionKind::grad ? results[0] + ".sum()"
                       : is_test                       ? results[0]
                                                       : as_tuple(results));
  }

  std::string definitions(const Region& region) {
    if (region.kind == RegionKind::function) {
      const std::string text = function_class(region);  // It may add those of inner regions.
      classes_ += text;
      return "";
    }
    std::string text;
    for (size_t block = 0; block + 1 < region.delimiters.size(); ++block) {
      const Call& opener = delimiter(region, block);
      text += fmt::format("def {}({}):\n{}", block_name(opener), listed(opener.results),
                          indented(block_body(region, block)));
    }
    return text;
  }

  // Dynamo does not trace the definition of a class, so it stands before the program.
  std::string function_class(const Region& region) {
    const Call& begin = delimiter(region, 0);
    const Call& next = delimiter(region, 1);
    const auto saved = next.results.end() - std::ssize(begin.results);
    const std::string forward = block_body(region, 0);
    const std::string backward = block_body(region, 1);
    return fmt::format(
        "class {}(torch.autograd.Function):\n{}\n\n", block_name(begin),
        indented(fmt::format("generate_vmap_rule = True\n\n"
                             "@staticmethod\ndef forward({}):\n{}\n"
                             "@staticmethod\ndef setup_context(ctx, inputs, output):\n"
                             "    ctx.save_for_backward(*inputs)\n\n"
                             "@staticmethod\ndef backward(ctx, {}):\n"
                             "    {} = ctx.saved_tensors\n{}",
                             listed(begin.results), indented(forward),
                             listed({next.results.begin(), saved}),
                             as_tuple({saved, next.results.end()}), indented(backward))));
  }

  std::string invocation(const Region& region) const {
    const Call& begin = delimiter(region, 0);
    const Call& end = program_.calls[region.end()];
    const RegionInfo& info = info_of(region.kind);
    const Names operands = begin.operands();
    const Names passed = operands_for_parameters(region.kind, begin);
    const std::string block = block_name(begin);
    const std::string second = block_name(delimiter(region, 1));
    const std::string keyword =
        begin.args.back().kind == Arg::Kind::keyword ? ", " + to_text(begin.args.back()) : "";
    const std::string control_flow =
        is_recorded_ ? fmt::format("recorder.{}", info.name) : std::string(info.callee);
    const auto assigned = [&](const std::string& expression) {
      return fmt::format("{} = {}\n", results_text(end), expression);
    };
    switch (region.kind) {
      case RegionKind::checkpoint:
        return assigned(
            fmt::format("{}({}, {}, use_reentrant=False)", info.callee, block, listed(passed)));
      case RegionKind::autocast:
        return fmt::format("with {}:\n{}", autocast_on(device_, keyword),
                           indented(assigned(fmt::format("{}({})", block, listed(passed)))));
      case RegionKind::cond:
        return assigned(fmt::format("{}({}, {}, {}, {})", control_flow, operands[0], block, second,
                                    as_tuple(passed)));
      case RegionKind::while_loop:
        return assigned(
            fmt::format("{}({}, {}, {})", control_flow, block, second, as_tuple(passed)));
      case RegionKind::scan:
        return assigned(fmt::format("{}({}, {})", control_flow, block, listed(passed)));
      case RegionKind::vmap:
        return assigned(fmt::format("{}({}{})({})", info.callee, block, keyword, listed(passed)));
      case RegionKind::grad: {
        Names positions;
        while (positions.size() < passed.size())
          positions.push_back(std::to_string(positions.size()));
        return assigned(
            fmt::format("{}({}, {})({})", info.callee, block, as_tuple(positions), listed(passed)));
      }
      case RegionKind::jvp: {
        const auto middle = end.results.begin() + std::ssize(end.results) / 2;
        return fmt::format("{}, {} = {}({}, {}, {})\n", as_tuple({end.results.begin(), middle}),
                           as_tuple({middle, end.results.end()}), info.callee, block,
                           as_tuple(passed),
                           as_tuple({operands.begin() + std::ssize(passed), operands.end()}));
      }
      case RegionKind::function: break;
    }
    return assigned(fmt::format("{}.apply({})", block, listed(passed)));
  }

  const Program& program_;
  const std::string_view device_;
  const bool is_recorded_;
  const Spellings spellings_;
  std::map<size_t, Region> regions_;  // By where they begin.
  std::string classes_;
};

}  // namespace

std::string python_statement(const Call& call, std::string_view device) {
  return marked(
      call.marks,
      fmt::format("{} = {}({})\n", results_text(call), python_op(call.op), to_text(call.args)),
      device);
}

std::string define_program(const Program& program, std::string_view device,
                           const Spellings& spellings) {
  return FunctionWriter(program, device, /*is_recorded=*/false, spellings).write();
}

std::string define_recorded_program(const Program& program, std::string_view device) {
  if (!has_regions(program)) return "";
  return "\n\n" + FunctionWriter(program, device, /*is_recorded=*/true).write();
}

}  // namespace stridefuzz
