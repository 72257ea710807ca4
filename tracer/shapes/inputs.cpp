#include "tracer/shapes/inputs.h"

namespace stridefuzz::tracer {

std::vector<Meta> symbolic_inputs(ShapeEnv& shapes, const Program& program,
                                  std::span<const Geometry> actual) {
  std::vector<Meta> metas;
  std::map<std::string, Sym> named;
  const auto symbol = [&](std::string name, int64_t hint, Source source) {
    return hint < ShapeEnv::kLeastHint ? hint : shapes.new_symbol(std::move(name), hint, source);
  };
  for (size_t index = 0; index < actual.size(); ++index) {
    const Input& input = program.inputs[index];
    const auto& [sizes, strides, offset] = actual[index];
    Meta& meta =
        metas.emplace_back(Meta{input.dtype, {sizes.begin(), sizes.end()}, Syms(sizes.size())});
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      const auto* name = std::get_if<std::string>(&input.sizes[dim]);
      if (name == nullptr) continue;
      if (!named.contains(*name)) {
        named[*name] = symbol(*name, sizes[dim], {index, Source::Part::size, dim});
      }
      meta.sizes[dim] = named.at(*name);
    }
    Sym dense = 1;
    for (const size_t dim : stride_order(sizes, strides)) {
      if (strides[dim] == 0) continue;
      meta.strides[dim] = strides[dim] == dense.hint() ? dense
                          : dense.is_constant()
                              ? strides[dim]
                              : symbol(input.name + ".stride" + std::to_string(dim), strides[dim],
                                       {index, Source::Part::stride, dim});
      if (sizes[dim] > 1) dense = meta.strides[dim] * meta.sizes[dim];
    }
    meta.offset = dense.is_constant()
                      ? offset
                      : symbol(input.name + ".offset", offset, {index, Source::Part::offset});
  }
  return metas;
}

}  // namespace stridefuzz::tracer
