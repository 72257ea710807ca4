#pragma once

#include <string>
#include <vector>

#include "program/layout.h"

// The few laws by which eager lays out most results. docs/reference/laws.md lists them.
namespace stridefuzz::laws {

struct Law {
  enum class Kind : uint8_t {
    contiguous,
    column_major,
    elementwise,    // As TensorIterator orders dimensions.
    like,           // As empty_like does.
    memory_format,  // channels_last if any of the operands suggests it,
    shared_format,  // or if all do.
    dense_format,  // The same as memory_format, but a dense operand has the format that it lies in.
    same_strides,  // Gaps and all, unless the operand overlaps.
    as_given,      // By the argument `stride`.
  };
  static constexpr size_t kNoMore = SIZE_MAX;

  Kind kind = Kind::contiguous;
  std::string name;   // "contiguous"
  std::string words;  // "returns contiguous"
  // The tensor operands that it asks, by number: `first`, those from `rest` on, then `last`.
  Ints first;
  size_t rest = kNoMore;
  Ints last;

  // Those of them that a call with so many operands has.
  Ints asked_among(size_t operands) const;
};

inline const std::string kElementwiseName = "the operands' elementwise order";

// Of one call.
extern const Law kContiguous;
extern const Law kColumnMajor;
extern const Law kElementwise;
extern const Law kElementwiseFirstLast;
extern const Law kLikeFirst;
extern const Law kLikeSecond;
extern const Law kFormatOfFirst;
extern const Law kFormatOfSecond;
extern const Law kFormatOfEither;
extern const Law kFormatOfAll;
extern const Law kDenseFormatOfFirst;
extern const Law kStridesOfFirst;
extern const Law kAsGiven;

// The plainest first. A backward's operands are the incoming gradient, the forward's result, and
// then the forward's operands.
const std::vector<Law>& of_a_call();
const std::vector<Law>& of_a_backward();

}  // namespace stridefuzz::laws
