#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "program/arg.h"
#include "tracer/graph.h"

namespace stridefuzz::tracer {
namespace {

using Texts = std::vector<std::string>;

std::string name_of(ValueId id) { return id == kNoValue ? "_" : fmt::format("%{}", id); }

const char* name_of(kernels::Reduction reduction) {
  constexpr std::array kNames{"sum", "product", "amax", "amin"};
  return kNames.at(static_cast<size_t>(reduction));
}

std::string text_of(const Arguments& args);

std::string text_of(const Argument& arg) {
  switch (arg.kind) {
    case Argument::Kind::none: return "None";
    case Argument::Kind::value: return name_of(arg.value);
    case Argument::Kind::integer: return arg.integer.text();
    case Argument::Kind::real: return arg.real.text();
    case Argument::Kind::boolean: return to_text(Arg(arg.integer.hint() != 0));
    case Argument::Kind::string: return to_text(Arg::string(arg.text));
    case Argument::Kind::list: return "[" + text_of(arg.items) + "]";
    default: return "<" + arg.text + ">";
  }
}

std::string text_of(const Arguments& args) {
  Texts texts;
  for (const Argument& arg : args) texts.push_back(text_of(arg));
  return fmt::format("{}", fmt::join(texts, ", "));
}

struct CallText {
  std::string args;

  std::string operator()(const AtenOp* op) const { return fmt::format("{}({})", op->name, args); }
  std::string operator()(const PointwisePrim& prim) const {
    // In the order of kernels::Op.
    constexpr std::array kNames{
        "copy",       "neg",   "abs",   "add",      "sub",  "mul", "maximum", "minimum", "less",
        "less_equal", "equal", "where", "quotient", "fmod", "div", "pow",     "floor",   "sqrt",
        "exp",        "expm1", "log",   "log1p",    "sin",  "cos", "tanh",    "erf",     "atan2"};
    return fmt::format("prim.{}({})", kNames.at(static_cast<size_t>(prim.op)), args);
  }
  std::string operator()(const ReducePrim& prim) const {
    Ints dims;
    for (int dim = 0; dim < kernels::kMaxRank; ++dim) {
      if ((prim.reduced >> dim & 1) != 0) dims.push_back(dim);
    }
    return fmt::format("prim.{}({}, {})", name_of(prim.reduction), args, dims);
  }
  std::string operator()(const ViewPrim& /*prim*/) const { return "prim.view(" + args + ")"; }
  std::string operator()(const ScanPrim& prim) const {
    return fmt::format("prim.scan({}, {}, {})", args, prim.dim, name_of(prim.reduction));
  }
  std::string operator()(const WritePrim& prim) const {
    return fmt::format("prim.write({}, into {})", args, prim.region.text());
  }
  std::string operator()(const AssemblePrim& prim) const {
    Texts regions;
    for (const Meta& region : prim.regions) regions.push_back(region.text());
    return fmt::format("prim.assemble({}, into {})", args, fmt::join(regions, "; "));
  }
  std::string operator()(const GatherPrim& prim) const {
    return fmt::format("prim.gather({}, step {}, below {})", args, prim.step.text(),
                       prim.bound.text());
  }
  std::string operator()(const ScatterPrim& prim) const {
    return fmt::format("prim.scatter({}, {}, {})", args, prim.dim,
                       prim.reduction ? name_of(*prim.reduction) : "replace");
  }
};

std::string lines_of(const Nodes& nodes, const Graph& graph) {
  std::string text;
  for (const Node& node : nodes) {
    Texts names;
    Texts metas;
    for (const ValueId id : node.results) {
      names.push_back(name_of(id));
      if (id != kNoValue) metas.push_back(graph.meta(id).text());
    }
    const std::string call = std::visit(CallText{text_of(node.args)}, node.op);
    text += metas.empty() ? fmt::format("  {}\n", call)
                          : fmt::format("  {} = {}: {}\n", fmt::join(names, ", "), call,
                                        fmt::join(metas, "; "));
  }
  return text;
}

std::string declarations(std::string_view role, const std::vector<ValueId>& ids,
                         const Graph& graph) {
  std::string text;
  for (const ValueId id : ids) {
    if (id != kNoValue) {
      text += fmt::format("  {} {}: {}\n", role, name_of(id), graph.meta(id).text());
    }
  }
  return text;
}

std::string results_line(std::string_view role, const std::vector<Promise>& results) {
  Texts names;
  for (const Promise& result : results) names.push_back(name_of(result.value));
  return names.empty() ? "" : fmt::format("  {} {}\n", role, fmt::join(names, ", "));
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::string text = declarations("input", graph.inputs, graph) +
                     declarations("constant", graph.constants, graph) +
                     lines_of(graph.forward, graph) + results_line("outputs", graph.outputs) +
                     declarations("tangent", graph.tangents, graph) +
                     lines_of(graph.backward, graph) + results_line("gradients", graph.gradients);
  for (const auto& [input, value] : graph.mutations) {
    text += fmt::format("  write {} back to {}\n", name_of(value), name_of(input));
  }
  return text;
}

std::string symbols_and_guards(const Graph& graph) {
  std::string text;
  for (const Atom& atom : graph.shapes->atoms()) {
    if (!atom.source) continue;
    const Source& source = *atom.source;
    text +=
        fmt::format("  {} = {}.{}\n", atom.name, name_of(graph.inputs[source.input]),
                    source.part == Source::Part::offset ? "storage_offset()"
                    : source.part == Source::Part::size ? fmt::format("size({})", source.dim)
                                                        : fmt::format("stride({})", source.dim));
  }
  for (const Guard& guard : graph.shapes->guards())
    text += fmt::format("  guard {}, for {}\n", guard.text(), guard.asked_by);
  return text;
}

}  // namespace stridefuzz::tracer
