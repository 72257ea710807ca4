#pragma once

#include <string>
#include <vector>

// A construct is a piece of Python with holes. The .constructs files here hold them:
//
//   == NAME FLAG...  The name is a part of findings' ids, so it never changes.
//   outside:         Statements that come before the compiled function.
//   inside:          Statements in it, which is also where a construct starts.
//   change:          Statements between two calls. It is drawn anew each time.
//
// The function has the tensors x and y, which it is given; a and b, which it returns; a list `out`
// for further results; and the integer n. No construct needs another, so any can be left out.
//
//   <<p || q>>   One of these.
//   %name        A name of its own. %a_name is an argument of the function and %g_name a global,
//                while %any_name is either, or a closure's cell. %w_name is compared after a call.
//   $t           a or b. $t1 is the same one throughout.
//   $T $R        An expression for a tensor like x, or for a row of one.
//   $N $C        One for an integer, or for a bool.
//   $X $V $M     A new tensor like x, a new row, or a new linear layer.
//   $l $i $d     A list of rows, a list of integers, or a dict of rows. Constructs may share it.
//   $s $o        The same for a set of integers, or an object with the row t and the integer n.
//   $BLOCK       A line for another construct.
//   $BREAK       A line that is sometimes a graph break.
//
// All numbers are small, and whole or nearly so, so most results are exact. What PyTorch documents
// as unsupported is left out.
namespace stridefuzz {

struct Construct {
  using Lines = std::vector<std::string>;

  std::string name;
  bool is_common = false;             // often
  bool needs_gradients = false;       // trains
  bool draws_eagers_numbers = false;  // eager_numbers: Inductor would draw others.
  bool is_for_inductor = false;       // for_inductor
  bool is_deployed = false;           // deployed: It is for Inductor only, with no other construct.
  bool is_in_cache_key = false;   // keyed: A graph may look the same before and after its change.
  bool is_about_tensors = false;  // It is in tensors.constructs, and AOT Autograd has a part in it.
  size_t forms = 1;  // The most options in any one choice, apart from those of its change.
  Lines outside;
  Lines inside;
  Lines change;
};

const std::vector<Construct>& constructs();

// The first choice in a line, and where it is. It has no options if there is none.
struct Choice {
  size_t begin = 0;
  size_t length = 0;
  Construct::Lines options;
};
Choice first_choice_in(const std::string& line);

}  // namespace stridefuzz
