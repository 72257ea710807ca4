#include "oracle/compare/local_tally.h"
#include "oracle/locate/locate.h"

namespace stridefuzz {

std::vector<GraphCheck> Runner::measure(const Program& /*program*/, const Target& /*target*/) {
  return {};
}

Location narrowed_to_kernel(Runner& runner, const Hit& minimised, Location location) {
  const Target& target = minimised.target;
  if (!target.pipeline->takes_options() || minimised.cause.kind != Kind::value) return location;
  LocalTally tally;
  for (const GraphCheck& check : runner.measure(minimised.program, target)) tally.add(check);
  for (const LocalMismatch& mismatch : tally.mismatches()) {
    if (!mismatch.kernel()) continue;
    location.kernel = mismatch.kernel();
    if (!location.step) location.component = "kernel";
    break;
  }
  return location;
}

}  // namespace stridefuzz
