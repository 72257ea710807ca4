#include "oracle/blame/stand_in.h"

#include <algorithm>

#include "program/validate.h"

namespace stridefuzz {

std::optional<Input> stand_in(Program& program, std::string name,
                              const std::vector<FactsByRole>& eager, size_t index,
                              Fidelity fidelity) {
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
              .requires_grad = seen[0].requires_grad,
              .conj = seen[0].conj,
              .neg = seen[0].neg};
  const size_t rank = seen[0].geometry.sizes.size();
  for (size_t dim = 0; dim < rank; ++dim) {
    input.sizes.push_back(size_from([&](const Geometry& g) { return g.sizes[dim]; }));
  }
  const Arrangement nearest = approximate(seen[0].geometry);
  input.layout = nearest;
  const bool is_arranged = always([&](const TensorFacts& facts) {
    return geometry_of(facts.geometry.sizes, nearest) == facts.geometry;
  });
  if (fidelity == Fidelity::storage || (fidelity == Fidelity::strides && !is_arranged)) {
    ExplicitStrides given{.offset = size_from([](const Geometry& g) { return g.offset; })};
    for (size_t dim = 0; dim < rank; ++dim) {
      given.strides.push_back(size_from([&](const Geometry& g) { return g.strides[dim]; }));
    }
    for (const TensorFacts& facts : seen) {
      if (fidelity == Fidelity::storage) given.storage = std::max(given.storage, facts.storage);
    }
    // The owner of a whole storage is no view, and tracers tell the two apart.
    const bool is_whole = is_arranged && nearest.is_dense() && always([](const TensorFacts& x) {
                            return x.storage == x.geometry.storage_size();
                          });
    if (!is_whole || seen[0].alias != index) input.layout = given;
  }

  // It may be an index, so it must not leave its range under any binding.
  if (input.dtype == DType::int64 &&
      always([](auto& x) { return x.range && (*x.range)[0] >= 0; })) {
    double most = kMaxInputElements;
    for (const TensorFacts& facts : seen) most = std::min(most, (*facts.range)[1]);
    input.below = static_cast<int64_t>(most) + 1;
    input.distinct =
        is_arranged && nearest.start.empty() && std::ranges::count(nearest.step, 2) == 0 &&
        fidelity != Fidelity::storage && always([&](const TensorFacts& x) {
          return x.distinct && static_cast<double>(x.geometry.storage_size()) <= most + 1;
        });
  } else if (input.dtype != DType::boolean) {
    input.positive = always([](auto& x) { return x.range && (*x.range)[0] > 0; });
  }
  return input;
}

bool add_operand_stand_ins(Program& program, const std::vector<FactsByRole>& eager, size_t count,
                           bool keeps_storages) {
  const auto owners_in = [&](const FactsByRole& facts) {
    std::vector<size_t> owners;
    for (const auto& x : facts.at(Role::value)) {
      if (owners.size() < count) owners.push_back(x ? x->alias : owners.size());
    }
    return owners;
  };
  const std::vector<size_t> owners = owners_in(eager[0]);
  if (std::ranges::count(eager, owners, owners_in) < std::ssize(eager)) return false;
  for (size_t i = 0; i < count; ++i) {
    // What is not a tensor, the calls hold as a constant.
    if (!eager[0].at(Role::value)[i]) continue;
    const bool is_shared = std::ranges::count(owners, owners[i]) > 1;
    auto input = stand_in(program, "x" + std::to_string(i), eager, i,
                          is_shared || keeps_storages ? Fidelity::storage : Fidelity::strides);
    if (!input) return false;
    if (owners[i] != i) {
      input->shares = "x" + std::to_string(owners[i]);
      std::get<ExplicitStrides>(input->layout).storage = 0;
    }
    program.inputs.push_back(*input);
  }
  return true;
}

}  // namespace stridefuzz
