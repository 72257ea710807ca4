#include "oracle/stand_in.h"

#include <algorithm>

#include "program/validate.h"

namespace stridefuzz {

std::optional<Input> stand_in(Program& program, std::string name,
                              const std::vector<FactsByRole>& eager, size_t index, bool exact) {
  std::vector<TensorFacts> seen;
  for (const FactsByRole& facts : eager) {
    const auto& value = facts.at(Role::value).at(index);
    if (!value || !dtype_named(value->dtype)) return std::nullopt;
    seen.push_back(*value);
    if (value->geometry.sizes.size() != seen[0].geometry.sizes.size()) return std::nullopt;
  }
  if (seen.size() != program.bindings.size()) return std::nullopt;
  const auto size_from = [&](const auto& number_of) {
    Ints values;
    for (const TensorFacts& facts : seen) values.push_back(number_of(facts.geometry));
    return program.size_with_values(values);
  };
  const auto always = [&](const auto& test) { return std::ranges::all_of(seen, test); };

  Input input{.name = std::move(name),
              .dtype = *dtype_named(seen[0].dtype),
              .requires_grad = seen[0].requires_grad};
  const size_t rank = seen[0].geometry.sizes.size();
  for (size_t dim = 0; dim < rank; ++dim) {
    input.sizes.push_back(size_from([&](const Geometry& g) { return g.sizes[dim]; }));
  }
  const Arrangement nearest = approximate(seen[0].geometry);
  input.layout = nearest;
  if (exact && !always([&](const TensorFacts& facts) {
        return geometry_of(facts.geometry.sizes, nearest) == facts.geometry;
      })) {
    ExplicitStrides given{.offset = size_from([](const Geometry& g) { return g.offset; })};
    for (size_t dim = 0; dim < rank; ++dim) {
      given.strides.push_back(size_from([&](const Geometry& g) { return g.strides[dim]; }));
    }
    input.layout = given;
  }

  // It may be an index, so it must not leave its range under any binding.
  if (input.dtype == DType::int64 &&
      always([](auto& x) { return x.range && (*x.range)[0] >= 0; })) {
    double most = kMaxInputElements;
    for (const TensorFacts& facts : seen) most = std::min(most, (*facts.range)[1]);
    input.below = static_cast<int64_t>(most) + 1;
  } else if (input.dtype != DType::boolean) {
    input.positive = always([](auto& x) { return x.range && (*x.range)[0] > 0; });
  }
  return input;
}

}  // namespace stridefuzz
