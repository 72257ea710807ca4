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
