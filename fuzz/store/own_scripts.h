#pragma once

#include <filesystem>

#include "fuzz/store/record.h"

// A folder may come from anybody, so nothing in it can say that its Python may be run. The digests
// of the scripts that this user's stridefuzz has written are kept outside it, in
// $XDG_STATE_HOME/stridefuzz. So a folder stays the user's own wherever it is moved.
namespace stridefuzz {

// Where they cannot be kept, it says so on standard error, and the scripts will need consent.
void remember_own_scripts(const Files& files);

// Whether this user's stridefuzz has written the script, and the saved operands in its folder.
bool is_own_script(const std::filesystem::path& script);

}  // namespace stridefuzz
