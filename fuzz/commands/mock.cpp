#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/gpus.h"

namespace stridefuzz {

int on_mock_gpu(Command command) {
  for (const auto& [name, value] : variables_for_mock_gpu()) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> words;
  std::ranges::transform(command, std::back_inserter(words),
                         [](std::string& x) { return x.data(); });
  words.push_back(nullptr);
  execvp(words[0], words.data());
  throw UsageError(fmt::format("cannot run {}: {}", command[0], std::strerror(errno)));
}

}  // namespace stridefuzz
