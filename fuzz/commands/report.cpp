#include <iostream>

#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/store/store.h"

namespace stridefuzz {

int report(const ReportSettings& settings) {
  const Contents all = Store(settings.folder, Store::Access::read).load();
  for (const auto& path : write_reports(all, settings)) std::cout << path.string() << '\n';
  return kExitNothingNew;
}

}  // namespace stridefuzz
