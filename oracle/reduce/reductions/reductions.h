#pragma once

#include <cstdint>
#include <vector>

#include "oracle/compare/observation.h"
#include "oracle/reduce/minimise.h"
#include "program/regions.h"

namespace stridefuzz {

// A reduction only proposes programs, boldest first. It may guess: the driver in minimise.cpp
// throws away any that is malformed, is no simpler by complexity_of(), or loses the cause, and it
// removes what a change leaves unused. A new one is a file here and an entry in the driver's list.
// Minimising ends because each accepted program is simpler, so if yours simplifies in a new way,
// give Complexity a field for that. Each proposal costs a run of the pipeline: propose few, and big
// ones.
using Candidates = std::vector<Program>;
using Reduction = Candidates (*)(const Hit&);

Candidates keep_a_part(const Hit& hit);
Candidates isolate_call(const Hit& hit);
Candidates drop_calls(const Hit& hit);
Candidates unwrap_regions(const Hit& hit);
Candidates drop_bindings(const Hit& hit);
Candidates drop_outputs(const Hit& hit);
Candidates drop_circumstances(const Hit& hit);
Candidates drop_options(const Hit& hit);
Candidates outgrow_options(const Hit& hit);
Candidates simplify_operators(const Hit& hit);
Candidates simplify_layouts(const Hit& hit);
Candidates lower_ranks(const Hit& hit);
Candidates shrink_sizes(const Hit& hit);
Candidates simplify_dtypes(const Hit& hit);
Candidates simplify_arguments(const Hit& hit);

// The program with float32 for all its data, and for each dtype in turn.
Candidates to_float32(const Program& program);

// Whether the call is one that simplify_operators() puts in place of others.
bool is_plain(const Call& call);
// The same for a write that must make its target require grad.
bool only_brings_a_gradient(const Call& call, const Program& program);
bool gives_a_view(const Hit& hit, const Call& call);

// The calls from `begin` up to `end`, on inputs like the earlier results. The closest is last.
Candidates window_of(const Hit& hit, size_t begin, size_t end);

// For each block, the program up to that block's results, without the region round it.
Candidates blocks_alone(const Program& program, const Region& region);

// Drops the calls that nothing depends on. One that writes in place is kept, and so is a region.
Program without_dead_calls(Program program);

// A backward kernel does not check that its operands are the forward call's, or that its gradient
// has the sizes of that call's result. This counts the operands for which that is not known to be
// so, since what a kernel does with those is no bug of its own. Nor is a search in what is
// unsorted.
size_t misused_operands(const Program& program, const std::vector<FactsByRole>& eager);

// An example's values may be indices or boxes, which its operator trusts. So for as long as that is
// called, it gets them, and no input gets smaller.
bool keeps_given_values(const Program& candidate, const Program& original);

// The one definition of "simpler". Earlier fields count first.
struct Complexity {
  int64_t regions = 0;
  int64_t calls = 0;
  int64_t tangents = 0;
  int64_t bindings = 0;
  int64_t outputs = 0;
  int64_t options = 0;
  int64_t circumstances = 0;
  int64_t operators = 0;  // Calls that are not the plainest of their kind.
  int64_t inputs = 0;
  int64_t dimensions = 0;
  int64_t layouts = 0;
  int64_t sizes = 0;
  int64_t data = 0;
  int64_t arguments = 0;

  auto operator<=>(const Complexity&) const = default;
};

Complexity complexity_of(const Program& program);

}  // namespace stridefuzz
