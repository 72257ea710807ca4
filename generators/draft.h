#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "generators/evaluator.h"
#include "generators/policy.h"

namespace stridefuzz {

// A program without outputs, which grows only by what eager accepts and the policy's target
// supports, and what is known of its values. It makes no choices.
class Draft {
 public:
  struct Checkpoint {
    size_t inputs = 0;
    size_t calls = 0;
    size_t values = 0;
  };

  // The names that another program's values have here.
  using Renames = std::map<std::string, std::string>;

  Draft(Evaluator& evaluator, std::vector<Binding> bindings, const Policy& policy);

  // These give the new values their names. A result that is not a tensor has nothing but one.
  Value add_input(Input input);
  std::optional<std::vector<Value>> add_call(Call call);

  // The same for a statement of another program with these bindings. It is left out if it needs a
  // value that was.
  void adopt(Input input, Renames& renames);
  // `change` gets the call with this program's names.
  void adopt(Call call, Renames& renames, const std::function<void(Call&)>& change = {});

  // As an attention mask has them. Otherwise, a call that gives one is refused.
  void allow_extremes(bool allows) { allows_extremes_ = allows; }
  // The same for good, and later calls may take them.
  void build_on_extremes() { builds_on_extremes_ = true; }
  bool is_in_block() const;

  Checkpoint checkpoint() const;
  void go_back_to(const Checkpoint& checkpoint);
  // No operand that is drawn will be one of the values that were made since,
  void retire_since(const Checkpoint& checkpoint);
  // and with this, no output either.
  void hide_since(const Checkpoint& checkpoint);

  Size size_of(const Extent& extent);
  std::vector<Size> sizes_of(const Shape& shape);
  const Program& program() const { return program_; }
  const std::vector<Value>& values() const { return values_; }
  // Null if it is not a tensor.
  const Value* value_named(const std::string& name) const;

 private:
  bool is_supported(const Call& call) const;
  void hide_last_block();

  Evaluator& evaluator_;
  const Policy& policy_;
  Program program_;
  std::vector<Value> values_;
  bool allows_extremes_ = false;
  bool builds_on_extremes_ = false;
  size_t names_given_ = 0;
  std::optional<size_t> calls_before_last_write_;
};

}  // namespace stridefuzz
