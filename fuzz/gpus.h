#pragma once

#include <string>
#include <vector>

namespace stridefuzz {

// Each as CUDA_VISIBLE_DEVICES would name it. None if there is no driver.
std::vector<std::string> visible_gpus();

}  // namespace stridefuzz
