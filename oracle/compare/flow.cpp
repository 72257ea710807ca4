#include "oracle/compare/flow.h"

#include "program/operators.h"

namespace stridefuzz {

Flow::Flow(const Program& program, const std::vector<std::optional<TensorFacts>>& values)
    : program_(program), names_(program.value_names()) {
  for (size_t i = 0; i < names_.size(); ++i) {
    storages_[names_[i]] = i < values.size() && values[i] ? values[i]->alias : i;
  }
  for (const Call& call : program.calls) {
    const Storages operands = storages_of(call.operands());
    Storages written = storages_of(call.results);
    // A write in place gives its tensor back. Any other may be to any operand.
    if ((may_write(call) && !writes_in_place(call)) || has_trait(call.op, OpTrait::returns_nothing))
      written.insert(operands.begin(), operands.end());
    for (const size_t storage : written) sources_[storage].insert(operands.begin(), operands.end());
    for (const size_t storage : operands) users_[storage].insert(written.begin(), written.end());
  }
}

Flow::Storages Flow::storages_of(const std::vector<std::string>& names) const {
  Storages storages;
  for (const std::string& name : names) storages.insert(storage_of(name));
  return storages;
}

size_t Flow::storage_at(Site site) const {
  return storage_of(site.role == Role::output ? program_.outputs.at(site.index).name
                                              : names_.at(site.index));
}

Flow::Storages Flow::sources_of(Site site) const {
  const Storages own{storage_at(site)};
  return upstream_of(site.role == Role::gradient ? closure(own, users_) : own);
}

Flow::Storages Flow::closure(Storages found, const Edges& edges) {
  for (std::vector<size_t> open(found.begin(), found.end()); !open.empty();) {
    const auto next = edges.find(open.back());
    open.pop_back();
    if (next == edges.end()) continue;
    for (const size_t storage : next->second) {
      if (found.insert(storage).second) open.push_back(storage);
    }
  }
  return found;
}

}  // namespace stridefuzz
