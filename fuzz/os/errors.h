#pragma once

#include <stdexcept>

namespace stridefuzz {

inline constexpr int kExitNothingNew = 0;
inline constexpr int kExitFindings = 1;
inline constexpr int kExitBadUsage = 2;
inline constexpr int kExitEnvironment = 3;
inline constexpr int kExitInconclusive = 4;

// A wrong flag, name, path or file.
class UsageError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// PyTorch, the device or the disk is not fit for the job.
class EnvironmentError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

class NoDevice : public EnvironmentError {
  using EnvironmentError::EnvironmentError;
};

// Our own code in a worker has raised. The worker is replaced.
class InternalError : public std::logic_error {
  using std::logic_error::logic_error;
};

}  // namespace stridefuzz
