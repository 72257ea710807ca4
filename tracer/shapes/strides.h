#pragma once

#include <optional>

#include "laws/strides.h"
#include "program/dtype.h"
#include "tracer/shapes/symbolic.h"

// Stride algebra on symbolic sizes.
namespace stridefuzz::tracer {

inline std::span<const Sym> span_of(const Syms& syms) { return {syms.data(), syms.size()}; }

// What a graph records of a tensor.
struct Meta {
  DType dtype = DType::float32;
  Syms sizes;
  Syms strides;
  Sym offset;

  int64_t rank() const { return std::ssize(sizes); }
  // A dimension as PyTorch takes it, perhaps negative, as an index.
  int64_t axis(int64_t dim) const { return dim < 0 ? dim + std::max<int64_t>(rank(), 1) : dim; }
  laws::Strided<Sym> strided() const { return {span_of(sizes), span_of(strides)}; }
  Geometry hint() const;
  Geometry under(const Bound& bound) const { return {bound(sizes), bound(strides), bound(offset)}; }
  std::string text() const;
};

bool is_empty(const Meta& meta);
Sym numel(const Syms& sizes);
Syms broadcast(const Syms& left, const Syms& right);

Meta contiguous(DType dtype, const Syms& sizes);
// Dense, with the dimensions in the order that `strides` has them in.
Meta dense_in_order_of(DType dtype, const Syms& sizes, const Ints& strides);
// Whether both address the same elements in the same order. The strides of size-1 dimensions, and
// all of an empty tensor, address nothing.
bool same_addresses(const Geometry& left, const Geometry& right);
// Whether it has neither gaps nor overlaps.
bool is_dense(const Meta& meta);

// The strides that make `sizes` a view of `base`, if there are any. Neither may be empty.
std::optional<Syms> view_strides(const Meta& base, const Syms& sizes);

void specialise(const Syms& syms);

// The dimensions from the innermost to the outermost.
Ints stride_order(const Ints& sizes, const Ints& strides);

}  // namespace stridefuzz::tracer
