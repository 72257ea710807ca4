#pragma once

#include "oracle/compare/observation.h"

namespace stridefuzz {

// Which of a program's storages get their values from which. A storage goes by the number of its
// first value.
class Flow {
 public:
  using Storages = std::set<size_t>;

  // `values` are eager's, and say which share a storage. One that is not among them shares none.
  Flow(const Program& program, const std::vector<std::optional<TensorFacts>>& values);

  size_t storage_of(const std::string& name) const { return storages_.at(name); }
  Storages storages_of(const std::vector<std::string>& names) const;
  // Those, and all that flow into them.
  Storages upstream_of(const Storages& some) const { return closure(some, sources_); }
  // All on which the tensor's values may depend.
  Storages sources_of(Site site) const;
  // The tensor itself, or the one whose gradient it is.
  size_t storage_at(Site site) const;

 private:
  using Edges = std::map<size_t, Storages>;
  static Storages closure(Storages found, const Edges& edges);

  const Program& program_;
  std::vector<std::string> names_;
  std::map<std::string, size_t> storages_;
  Edges sources_;
  Edges users_;
};

}  // namespace stridefuzz
