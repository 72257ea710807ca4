#pragma once

#include "kernels/kernels.h"

namespace stridefuzz::kernels {

// The kernels, as compiled for one device.
struct KernelSet {
  void (*pointwise)(const Pointwise&);
  void (*reduce)(const Reduce&);
  void (*scan)(const Scan&);
  void (*gather)(const Gather&);
  void (*scatter)(const Scatter&);
  void (*fill)(const Fill&);
  std::vector<uint64_t> (*compare)(std::span<const Pair>);
};

const KernelSet& cpu_kernels();
const KernelSet& cuda_kernels();

}  // namespace stridefuzz::kernels
