#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuzz/os/process.h"

namespace stridefuzz {

// Each as CUDA_VISIBLE_DEVICES would name it. None if there is no driver.
std::vector<std::string> visible_gpus();

// By their free memory and their compute mode. Nothing if the driver tells of none of them.
std::optional<uint64_t> jobs_that_gpus_hold();

// With these, a process has the mock GPU. Throws NoDevice if this build has none.
Variables variables_for_mock_gpu();

}  // namespace stridefuzz
