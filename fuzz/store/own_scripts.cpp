#include "fuzz/store/own_scripts.h"

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <fstream>
#include <iostream>

#include "fuzz/os/files.h"
#include "fuzz/os/paths.h"
#include "oracle/repro/repro.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

// Nobody can make a further text with a given SHA-1 digest. Loading operands may run code too.
fs::path mark_for(const std::string& script, const std::string& operands) {
  using boost::uuids::name_generator_sha1;
  const std::string state = from_environment("XDG_STATE_HOME", "");
  const fs::path home =
      state.starts_with('/') ? state : from_environment("HOME", "") + "/.local/state";
  const auto digest = name_generator_sha1(name_generator_sha1({})(script))(operands);
  return home / "stridefuzz" / "own-scripts" / to_string(digest);
}

}  // namespace

void remember_own_scripts(const Files& files) {
  const std::string operands = files.contains(kOperandsFileName) ? files.at(kOperandsFileName) : "";
  for (const auto& [name, text] : files) {
    if (fs::path(name).extension() != ".py") continue;
    const fs::path mark = mark_for(text, operands);
    std::error_code error;
    fs::create_directories(mark.parent_path(), error);
    if (std::ofstream(mark)) continue;
    std::cerr << "stridefuzz: warning: cannot write to " << mark.parent_path().string()
              << ", so running this finding's Python again will need --trust-merged\n";
    return;
  }
}

bool is_own_script(const fs::path& script) {
  std::error_code absent;
  return fs::exists(
      mark_for(whole_file(script), whole_file(script.parent_path() / kOperandsFileName)), absent);
}

}  // namespace stridefuzz
