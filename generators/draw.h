#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "generators/dice.h"
#include "generators/draft.h"

namespace stridefuzz {

// What an operator asks of an operand.
struct Want {
  int64_t min_rank = 0;
  int64_t max_rank = 5;
  bool floating = false;
  bool non_empty = false;
  bool positive = false;
  bool integral = false;
  bool complex = false;
  bool fresh = false;  // A new input, which nothing else refers to.
};

// Thrown out of an entry of the operator table that cannot go on. What it drew is withdrawn.
struct DeadEnd {};

// A program under construction, as an entry of the operator table sees it: a place to draw
// arguments from. Operands are earlier values where those fit, else new inputs in odd layouts.
//
// Draw in separate statements, or between braces. The order in which a function's arguments are
// evaluated differs between compilers, and a seed must give the same program under all.
class Draw : public Dice {
 public:
  // The program gets two or three bindings, unless they are given.
  Draw(Choices& choices, Evaluator& evaluator, const Policy& policy,
       std::vector<Binding> bindings = {});

  Value tensor(const Want& want = {});
  Value tensor(const Shape& shape, DType dtype);
  Value broadcastable_with(const Value& x, DType dtype);
  Value new_input(const Shape& shape, DType dtype, bool positive = false);
  Value new_input(const Shape& shape, DType dtype, const Arrangement& layout,
                  bool positive = false);
  // One that may be written to.
  Value new_target(const Shape& shape, DType dtype, bool positive = false);
  // The same in the middle of a larger input, in which a write beyond it shows.
  Value guarded_target(const Shape& shape, DType dtype);
  // Throws DeadEnd if the program's inputs would be too large.
  Value add_input(Input input);
  // For running statistics and the like, which autograd refuses to differentiate.
  Value new_constant(const Shape& shape, DType dtype, bool positive = false);
  Value new_indices(const Shape& shape, const Extent& bound);
  // No index is there twice along `dim`, so the order of the writes does not matter.
  Value new_distinct_indices(const Shape& shape, int64_t dim, const Extent& bound);

  // Makes the next tensor(want) one that may be written to, and keeps later operands out of its
  // storage: where they overlap, the result is not defined. A fill may write an element twice.
  void write_to_next(bool may_overlap = false) { next_is_written_ = may_overlap; }
  void keep_operands_out_of(const Value& written) { written_storage_ = written.storage; }
  bool writes() const { return !written_storage_.empty(); }
  // An out= argument for a call on `args`.
  Value out_like(const Value& result, const Args& args);
  // One with storage to spare, so that a kernel which mistakes its layout corrupts nothing.
  Value roomy_out_like(const Value& result);

  Shape shape(const Want& want);
  Extent extent();
  DType dtype();
  int64_t axis(const Value& x);  // Sometimes negative.
  Ints axes(const Value& x);     // At least one, unless x has none, and no two the same.
  Arg scalar(const Value& x);    // Never zero, unless values are to be special.
  Arg memory_format(const Value& x);
  Arrangement arrangement(int64_t rank);

  // Adds a call, named as aten_schema_name() takes it, and returns its results. Throws DeadEnd if
  // eager refuses it or the program is full.
  std::vector<Value> calls(std::string_view op, Args args);
  Value call(std::string_view op, Args args) { return calls(op, std::move(args)).at(0); }
  // The next call gets these marks, and none by chance.
  void mark_next(const Marks& marks) { next_marks_ = marks; }
  // Runs `entry`, which ends in a call. If it meets a dead end, all that it drew is withdrawn.
  bool attempt(const std::function<void()>& entry);

  bool trains() const { return trains_; }
  bool native_only() const { return policy_.native_only; }
  const Variety& variety() const { return policy_.variety; }
  bool lacks(std::string_view name) const {
    return policy_.missing_ops.contains(std::string(name));
  }
  Draft& draft() { return draft_; }

 private:
  std::optional<Value> earlier_value(int percent, const std::function<bool(const Value&)>& fits);
  std::optional<Value> alias_of_input(const std::function<bool(const Value&)>& fits);
  Value target(const Want& want, bool may_overlap);
  Marks marks_for_call();
  DType dtype_for(const Want& want) const;

  const Policy& policy_;
  Draft draft_;
  std::vector<Extent> symbols_;
  DType usual_dtype_;
  bool trains_;
  bool has_fixed_sizes_;  // Then its bindings can differ only in where its inputs lie.
  bool has_large_size_ = false;
  Marks usable_marks_;
  std::optional<Marks> next_marks_;
  std::optional<bool> next_is_written_;  // Holds whether it may overlap.
  std::string written_storage_;
};

// Elements, under each binding, as validate() counts them.
bool hold_at_most(int64_t most, const std::vector<Input>& inputs,
                  const std::vector<Binding>& bindings);

}  // namespace stridefuzz
