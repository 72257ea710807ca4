#include "tracer/graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace stridefuzz::tracer {

Syms Argument::integers() const {
  if (kind == Kind::integer) return {integer};
  Syms all;
  for (const Argument& item : items) all.push_back(item.integer);
  return all;
}

const AtenOp* Node::aten() const {
  const auto* found = std::get_if<const AtenOp*>(&op);
  return found != nullptr ? *found : nullptr;
}

const Argument& Node::arg(std::string_view name) const {
  static const Argument kNotGiven;
  const std::vector<std::string>& parameters = aten()->parameters;
  const auto found = std::ranges::find(parameters, name);
  return found == parameters.end() ? kNotGiven : args[found - parameters.begin()];
}

ValueId Graph::add_value(Meta meta, ValueId base) {
  const auto id = static_cast<ValueId>(values.size());
  values.push_back({std::move(meta), base == kNoValue ? id : values[base].storage});
  return id;
}

bool follows_laws(const Graph& graph, const Node& node) {
  return node.aten() == nullptr || std::ranges::all_of(node.results, [&](ValueId id) {
           return id == kNoValue || !graph.values[id].law.empty();
         });
}

bool is_as_recorded(const Geometry& actual, const Geometry& recorded, const Value& value,
                    std::string_view op) {
  if (actual.sizes != recorded.sizes) {
    if (!value.has_size_rule) return false;
    throw PipelineError("ShapeMismatch",
                        fmt::format("eager breaks a size rule ({} gives {}, not {})", op,
                                    actual.sizes, recorded.sizes));
  }
  if (value.law.empty() || same_addresses(actual, recorded)) return actual == recorded;
  if (same_significant_strides(actual, recorded)) {
    if (value.law != kViewLaw) return false;
    throw PipelineError("OffsetMismatch",
                        fmt::format("eager breaks a layout law ({} gives offset {}, not {})", op,
                                    actual.offset, recorded.offset));
  }
  throw PipelineError(
      "StrideMismatch",
      fmt::format("eager breaks a layout law ({} gives strides {}, and its law, {}, gives {})", op,
                  actual.strides, value.law, recorded.strides));
}

void check_against_record(const Geometry& actual, DType actual_dtype, const Geometry& recorded,
                          DType recorded_dtype, std::string_view what) {
  const auto fail = [&](const char* type, const auto& is, const auto& should_be) {
    throw PipelineError(type, fmt::format("a tensor differs from its record ({} has {}, not {})",
                                          what, is, should_be));
  };
  if (actual.sizes != recorded.sizes) fail("ShapeMismatch", actual.sizes, recorded.sizes);
  if (actual_dtype != recorded_dtype) {
    fail("DtypeMismatch", name_of(actual_dtype), name_of(recorded_dtype));
  }
  if (same_addresses(actual, recorded)) return;
  if (actual.strides != recorded.strides) fail("StrideMismatch", actual.strides, recorded.strides);
  fail("OffsetMismatch", actual.offset, recorded.offset);
}

}  // namespace stridefuzz::tracer
