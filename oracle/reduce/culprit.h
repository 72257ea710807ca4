#pragma once

#include <set>
#include <string>

#include "oracle/reduce/minimise.h"

// Blame from what minimising has left of a program.
namespace stridefuzz {

// The specimen's cause, with its operator and its qualifiers filled in.
Cause settled_cause(const Specimen& minimised);

// What a program is made of: its operators, and such traits as "write" and "shared". One that has
// all that is `essential` to a minimised program is likely to show the same fault.
using Ingredients = std::set<std::string>;
Ingredients ingredients_of(const Program& program);
Ingredients essential_to(const Specimen& minimised);

// Whether the difference rests on the layout of an intermediate, which compilers do not promise.
bool is_caveat(const Specimen& minimised);

}  // namespace stridefuzz
