#pragma once

#include "fuzz/campaign/campaign.h"

namespace stridefuzz {

// At the ends of a block in 16 bits, the rounding of all its parts hides a small error in one. So
// this judges each of its kernels on that kernel's own inputs, and submits what is wrong.
void measure_block(Campaign& campaign, Workers& workers, const Program& program,
                   const Source& source, const Target& target);

}  // namespace stridefuzz
