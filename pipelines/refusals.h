#pragma once

#include "pipelines/pipeline.h"

// What each layer of the stack declines. A layer also declines what those below it do.
namespace stridefuzz::refusals {

Refusals of_fake_tensors();
Refusals of_functionalization();
Refusals of_aot_autograd();
Refusals of_export();

}  // namespace stridefuzz::refusals
