#pragma once

#include "generators/features.h"
#include "generators/op_table.h"

// The steps that every way of making a program has in common.
namespace stridefuzz {

// Adds calls from the operators that one program is to be made of.
class Caller {
 public:
  Caller(Draw& d, const Policy& policy);

  void add_call();
  bool add_call(const OpDef& op);
  // A call, or several that make up one of the constructs that the policy asks for.
  void add_step();
  const OpDef& any_op();

 private:
  void offer(const Family& family, const Policy& policy);

  Draw& d_;
  int view_percent_;
  Weighted<std::vector<const OpDef*>> menu_;
  std::vector<const OpDef*> views_;
};

// Later calls take the newest value in place of an earlier one like it.
void redirect(Draft& draft, Draft::Renames& renames, Dice& dice);

// The draft with outputs. `reached`, if given, gets its features.
Program finished(Draw& d, Evaluator& evaluator, const Policy& policy, Features* reached);

}  // namespace stridefuzz
