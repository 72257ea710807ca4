#include "oracle/locate/locate.h"

namespace stridefuzz {

std::vector<GraphCheck> Runner::measure(const Program& /*program*/, const Target& /*target*/) {
  return {};
}

LocalTally tally_of(Runner& runner, const Program& program, const Target& target) {
  LocalTally tally;
  for (const GraphCheck& check : runner.measure(program, target)) tally.add(check);
  return tally;
}

Location narrowed_to_kernel(Runner& runner, const Hit& minimised, Location location) {
  const Target& target = minimised.target;
  if (!target.pipeline->takes_options() || minimised.cause.kind != Kind::value) return location;
  const LocalTally tally = tally_of(runner, minimised.program, target);
  for (const LocalMismatch& mismatch : tally.mismatches()) {
    if (!mismatch.kernel()) continue;
    location.kernel = mismatch.kernel();
    if (!location.step) location.component = "kernel";
    break;
  }
  return location;
}

}  // namespace stridefuzz
