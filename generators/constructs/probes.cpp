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

void probe_write_back(Draw& d) {
  const Call last = d.draft().program().calls.back();
  if (last.operands().empty()) throw DeadEnd();
  const Value result = tensor_named(d, last.results[0]);
  const Value target = tensor_named(d, d.one_of(last.operands()));
  if (!target.writable || target.overlaps || target.storage == result.storage) throw DeadEnd();
  if (d.chance(30)) d.call("neg", {target});
  d.call(d.chance(70) ? "copy_" : "add_.Tensor", {target, result});
  if (d.chance(40)) d.call("add_.Scalar", {d.flag() && result.writable ? result : target, 5});
  if (d.flag()) d.call("neg", {result});
}

void probe_sign_of_zero(Draw& d) {
  const Value result = tensor_named(d, d.draft().program().calls.back().results[0]);
  if (!is_floating(result.dtype)) throw DeadEnd();
  d.call(d.flag() ? "reciprocal" : "signbit", {result});
}

}  // namespace stridefuzz
