#include "eager/regions.h"

#include "program/regions.h"

namespace stridefuzz {
namespace {

Tensors tensors_named(const std::vector<std::string>& names, const Scope& scope) {
  Tensors tensors;
  for (const std::string& name : names) tensors.push_back(scope.at(name));
  return tensors;
}

Tensors joined(Tensors left, const Tensors& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

at::Tensor stacked(const at::Tensor& x, int64_t times) {
  std::vector<int64_t> sizes = x.unsqueeze(0).sizes().vec();
  sizes[0] = times;
  return x.expand(sizes).contiguous();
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

Tensors run_delimiter(const Program& program, size_t index, const Scope& scope) {
  const Region region = region_at(program, index);
  const Call& begin = program.calls[region.begin()];
  const Tensors operands = tensors_named(operands_for_parameters(region.kind, begin), scope);
  Tensors parameters = operands;
  int64_t slices = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::optional<int64_t> dim = sliced_dim(region.kind, begin, i);
    if (!dim) continue;
    slices = operands[i].size(*dim);
    parameters[i] = operands[i].select(*dim, 0);
  }
  if (index == region.begin()) return parameters;

  Tensors results = tensors_named(program.calls[region.delimiters[1]].operands(), scope);
  if (delimiter_of(program.calls[index].op)->part == Delimiter::Part::next)
    return region.kind == RegionKind::function ? joined(results, parameters) : parameters;
  switch (region.kind) {
    case RegionKind::checkpoint:
    case RegionKind::autocast: return results;
    case RegionKind::while_loop:
      results = tensors_named(program.calls[index].operands(), scope);
      break;
    case RegionKind::scan: results[1] = stacked(results[1], slices); break;
    case RegionKind::jvp: results = joined(results, results); break;
    case RegionKind::vmap:
      for (at::Tensor& result : results) result = stacked(result, slices);
      break;
    case RegionKind::grad:
      results = operands;
      for (at::Tensor& result : results) result = result.neg();
      break;
    default: break;
  }
  for (at::Tensor& result : results) result = result.clone();
  return results;
}

}  // namespace stridefuzz
