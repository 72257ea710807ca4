#pragma once

#include "fuzz/workers/workers.h"
#include "oracle/witness/finding.h"

namespace stridefuzz {

// For a finding of wrong strides: the laws that eager and the rule follow, from calls of its
// operator on many layouts. Nothing for any other finding.
std::optional<LayoutLaws> infer_laws(Workers& workers, const Finding& finding);

}  // namespace stridefuzz
