#pragma once

#include "oracle/repro.h"

namespace stridefuzz {

// A bug report in Markdown, under the headings of PyTorch's template for torch.compile.
std::string write_issue(const Finding& finding, const Environment& environment);

}  // namespace stridefuzz
