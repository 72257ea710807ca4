#include "laws/fitting.h"

#include "laws/strides.h"

namespace stridefuzz::laws {

bool follows(const Probe& probe, const Law& law) {
  std::vector<Strided<int64_t>> operands;
  operands.reserve(probe.operands.size());
  for (const Geometry& x : probe.operands) operands.push_back({x.sizes, x.strides});
  const auto strides = strides_under<int64_t>(law, operands, probe.result.sizes);
  return strides && same_significant_strides(
                        probe.result, {probe.result.sizes, {strides->begin(), strides->end()}});
}

std::optional<Law> first_fitting(const std::vector<Law>& candidates,
                                 const std::vector<Probe>& probes) {
  for (const Law& law : candidates) {
    if (std::ranges::all_of(probes, [&](const Probe& x) { return follows(x, law); })) return law;
  }
  return std::nullopt;
}

bool is_telling(const Probe& probe) {
  const auto has_elements = [](const Geometry& x) { return x.numel() > 0; };
  return std::ranges::count_if(probe.result.sizes, [](int64_t size) { return size > 1; }) > 1 &&
         has_elements(probe.result) && std::ranges::all_of(probe.operands, has_elements);
}

}  // namespace stridefuzz::laws
