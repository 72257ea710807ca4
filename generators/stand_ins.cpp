#include "generators/stand_ins.h"

#include "program/regions.h"

namespace stridefuzz {
namespace {

using StandIns = std::vector<StandIn>;

StandIns standing_for(const std::vector<std::string>& names) {
  StandIns all;
  all.reserve(names.size());
  for (const std::string& name : names) all.push_back({name});
  return all;
}

StandIns one_after_other(StandIns left, const StandIns& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

}  // namespace

Call with_autocast_of_block(const Program& program, size_t index) {
  Call call = program.calls[index];
  bool is_on = false;
  for (const Region& region : regions_of(program)) {
    const bool has_ended =
        region.delimiters.size() > info_of(region.kind).blocks && region.end() < index;
    if (region.begin() > index || has_ended) continue;
    const Call& begin = program.calls[region.begin()];
    is_on = region.kind == RegionKind::autocast
                ? begin.args.back() != Arg::keyword("enabled", false)
                : is_on || begin.marks.autocast;
  }
  call.marks.autocast = call.marks.autocast || is_on;
  return call;
}

std::vector<StandIn> stand_ins_at(const Program& program, size_t index) {
  const Region region = region_at(program, index);
  const Call& begin = program.calls[region.begin()];
  const StandIns operands = standing_for(operands_for_parameters(region.kind, begin));
  StandIns parameters = operands;
  std::optional<Arg> slices;
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::optional<int64_t> dim = parameters[i].sliced_dim = sliced_dim(region.kind, begin, i);
    if (dim) slices = Arg::size(operands[i].value, *dim);
  }
  if (index == region.begin()) return parameters;

  StandIns results = standing_for(program.calls[region.delimiters[1]].operands());
  if (delimiter_of(program.calls[index].op)->part == Delimiter::Part::next)
    return region.kind == RegionKind::function ? one_after_other(results, parameters) : parameters;
  switch (region.kind) {
    case RegionKind::checkpoint:
    case RegionKind::autocast: return results;
    case RegionKind::while_loop: results = standing_for(program.calls[index].operands()); break;
    case RegionKind::scan: results[1].copies = slices; break;
    case RegionKind::jvp: results = one_after_other(results, results); break;
    case RegionKind::vmap:
      for (StandIn& result : results) result.copies = slices;
      break;
    case RegionKind::grad:
      results = operands;
      for (StandIn& result : results) result.is_negated = true;
      break;
    default: break;
  }
  for (StandIn& result : results) result.is_cloned = true;
  return results;
}

}  // namespace stridefuzz
