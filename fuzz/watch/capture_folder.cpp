#include "fuzz/watch/capture_folder.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <vector>

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

constexpr const char* kKeptMark = "kept";

// A watched process may still be writing, so it goes on until there is nothing more to remove.
void remove_unkept(const fs::path& folder) {
  constexpr int kMostPasses = 100;
  std::error_code ignored;
  for (int pass = 0, removed = 1; pass < kMostPasses && removed > 0; ++pass) {
    removed = 0;
    for (const fs::path& entry :
         std::vector<fs::path>(fs::directory_iterator(folder, ignored), {})) {
      if (fs::exists(entry / kKeptMark, ignored)) continue;
      fs::remove_all(entry, ignored);
      ++removed;
    }
  }
  fs::remove(folder, ignored);
  fs::remove(folder.parent_path(), ignored);
}

}  // namespace

CaptureFolder::CaptureFolder(const fs::path& parent)
    : path_(make_temporary_folder(fs::absolute(parent))) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0 || (cleaner_ = fork()) < 0)
    throw EnvironmentError(std::strerror(errno));
  if (cleaner_ == 0) {
    setsid();
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, SIG_IGN);
    // It is to hold neither our streams nor the folder's lock.
    dup2(ends[0], STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) > 0;) {
    }
    remove_unkept(path_);
    _exit(0);
  }
  close(ends[0]);
  lifeline_ = ends[1];
}

CaptureFolder::~CaptureFolder() {
  close(lifeline_);
  waitpid(cleaner_, nullptr, 0);
}

void CaptureFolder::keep(const fs::path& capture) { write_file(capture / kKeptMark, ""); }

}  // namespace stridefuzz
