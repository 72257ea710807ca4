#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "generators/dice.h"
#include "generators/evaluator.h"

namespace stridefuzz {

// What an operator asks of an operand.
struct Want {
  int64_t min_rank = 0;
  int64_t max_rank = 5;
  bool floating = false;
  bool non_empty = false;
  bool positive = false;
  bool writable = false;
};

// A program under construction, as an entry of the operator table sees it: a place to draw
// arguments from. Operands are earlier values where those fit, else new inputs in odd layouts.
//
// Draw in separate statements, or between braces. The order in which a function's arguments are
// evaluated differs between compilers, and a seed must give the same program under all.
class Draw : public Dice {
 public:
  Draw(Choices& choices, Evaluator& evaluator, const Policy& policy);

  Value tensor(const Want& want = {});
  Value tensor(const Shape& shape, DType dtype);
  Value broadcastable_with(const Value& x, DType dtype);
  Value new_input(const Shape& shape, DType dtype, bool positive = false);
  // For running statistics and the like, which autograd refuses to differentiate.
  Value new_constant(const Shape& shape, DType dtype, bool positive = false);
  Value new_indices(const Shape& shape, const Extent& bound);

  Extent extent();
  DType dtype() { return weighted(policy_.dtypes); }
  int64_t axis(const Value& x);  // Sometimes negative.
  Ints axes(const Value& x);     // At least one, unless x has none, and no two the same.
  Arg scalar(const Value& x);    // Never zero.
  Arg memory_format(const Value& x);
  Arrangement arrangement(int64_t rank);

  // Adds the call if eager accepts it. If not, also withdraws the inputs drawn for it.
  bool try_call(const std::string& op, Args args);

  bool trains() const { return trains_; }
  const Program& program() const { return program_; }
  const std::vector<Value>& values() const { return values_; }

 private:
  std::optional<Value> earlier_value(int percent, const std::function<bool(const Value&)>& fits);
  Value add_input(Input input, const Shape& shape);
  Size size_of(const Extent& extent);

  Evaluator& evaluator_;
  const Policy& policy_;
  Program program_;
  std::vector<Value> values_;
  size_t settled_values_ = 0;  // Those beyond were drawn for the call in the making.
  size_t names_given_ = 0;
  std::vector<Extent> symbols_;
  DType usual_dtype_;
  bool trains_;
};

}  // namespace stridefuzz
