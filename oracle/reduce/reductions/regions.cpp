#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {
namespace {

using Names = std::vector<std::string>;

// The program with that block in the region's place, and what stood for the region's results still
// to be settled. Returns the block's results.
Names inline_block(Program& program, const Region& region, size_t block) {
  const std::vector<Call> calls = std::exchange(program.calls, {});
  const auto at = [&](size_t index) { return calls.begin() + static_cast<ptrdiff_t>(index); };
  const Call& begin = calls[region.begin()];
  const Names operands = operands_for_parameters(region.kind, begin);
  const Names& parameters = calls[region.delimiters[block]].results;
  program.calls.assign(calls.begin(), at(region.begin()));
  for (size_t i = 0; i < parameters.size(); ++i) {
    // A backward block has gradients first, for which any operand will do.
    const Arg operand = Arg::tensor(operands[i % operands.size()]);
    const std::optional<int64_t> dim = sliced_dim(region.kind, begin, i);
    program.calls.push_back({{parameters[i]},
                             dim ? "aten.select.int" : "aten.alias.default",
                             dim ? Args{operand, *dim, 0} : Args{operand}});
  }
  program.calls.insert(program.calls.end(), at(region.delimiters[block] + 1),
                       at(region.delimiters[block + 1]));
  program.calls.insert(program.calls.end(), at(region.end() + 1), calls.end());
  return calls[region.delimiters[block + 1]].operands();
}

// The names that follow the region get the block's results, or else the region's operands.
void add_unwrapped(Candidates& candidates, const Program& program, const Region& region) {
  const Names& results = program.calls[region.end()].results;
  const Names operands = operands_for_parameters(region.kind, program.calls[region.begin()]);
  for (size_t block = 0; block + 1 < region.delimiters.size(); ++block) {
    Program inlined = program;
    const Names given = inline_block(inlined, region, block);
    for (const Names* sources : {&given, &operands}) {
      Program unwrapped = inlined;
      for (size_t i = 0; i < results.size(); ++i)
        replace_uses(unwrapped, results[i], (*sources)[i % sources->size()]);
      candidates.push_back(without_dead_calls(unwrapped));
    }
  }
}

}  // namespace

Candidates blocks_alone(const Program& program, const Region& region) {
  Candidates candidates;
  for (size_t block = 0; block + 1 < region.delimiters.size(); ++block) {
    Program& alone = candidates.emplace_back(program);
    alone.calls.resize(region.end() + 1);
    alone.outputs.clear();
    const bool differentiates = region.kind == RegionKind::grad || region.kind == RegionKind::jvp;
    for (const std::string& result : inline_block(alone, region, block)) {
      alone.outputs.push_back({result});
      if (differentiates || program.has_backward()) alone.outputs.back().tangent.emplace();
    }
    for (Input& input : alone.inputs) {
      if (differentiates && is_floating(input.dtype) && !input.number) input.requires_grad = true;
    }
  }
  return candidates;
}

// A region that is left in a repro is one that the bug needs.
Candidates unwrap_regions(const Hit& hit) {
  Candidates candidates;
  for (const Region& region : regions_of(hit.program)) {
    add_unwrapped(candidates, hit.program, region);
    std::ranges::move(blocks_alone(hit.program, region), std::back_inserter(candidates));
  }
  return candidates;
}

}  // namespace stridefuzz
