#include "generators/constructs/constructs.h"

namespace stridefuzz {
namespace {

Value tensor_named(Draw& d, const std::string& name) {
  const Value* value = d.draft().value_named(name);
  if (value == nullptr || !value->usable) throw DeadEnd();
  return *value;
}

}  // namespace

void probe_aliasing(Draw& d) {
  const Call last = d.draft().program().calls.back();
  if (last.operands().empty()) throw DeadEnd();
  Value written = tensor_named(d, last.results[0]);
  Value read = tensor_named(d, last.operands()[0]);
  if (d.flag()) std::swap(written, read);
  if (!written.writable || written.overlaps) throw DeadEnd();
  d.call(d.flag() ? "add_.Scalar" : "fill_.Scalar", {written, 5});
  d.call("clone", {read});
}

void probe_sign_of_zero(Draw& d) {
  const Value result = tensor_named(d, d.draft().program().calls.back().results[0]);
  if (!is_floating(result.dtype)) throw DeadEnd();
  d.call(d.flag() ? "reciprocal" : "signbit", {result});
}

}  // namespace stridefuzz
