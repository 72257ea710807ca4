#include "fuzz/campaign/blocks.h"

#include "oracle/locate/locate.h"

namespace stridefuzz {

void measure_block(Campaign& campaign, Workers& workers, const Program& program,
                   const Source& source, const Target& target) {
  const auto is_narrow = [](const Input& x) {
    return x.dtype == DType::bfloat16 || x.dtype == DType::float16;
  };
  // A repro of such a finding is a case, whose sizes are symbolic only after a first call.
  if (target.dynamic || target.pipeline->role.only_screens || campaign.is_over() ||
      !(has_mark(program, &Marks::autocast) || std::ranges::any_of(program.inputs, is_narrow)))
    return;
  Program first = program;
  first.bindings.resize(1);
  const LocalTally tally = tally_of(workers, first, target);
  for (const std::string& why : tally.gaps())
    campaign.counts().count_exempted({Exemption::unchecked, "a kernel", why}, target, first);
  campaign.counts().update([&](Summary& summary) {
    summary.pipelines[target.label()].kernels += tally.summary("", {}).checked_kernels;
  });
  if (!tally.mismatches().empty())
    campaign.triage().submit(workers, first, source, target, tally.mismatches()[0]);
}

}  // namespace stridefuzz
