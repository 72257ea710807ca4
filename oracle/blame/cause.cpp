#include "oracle/blame/cause.h"

#include <algorithm>

namespace stridefuzz {

std::string id_of(const Cause& cause) {
  std::string id = !cause.shared_as.empty() ? cause.shared_as
                   : cause.op.empty()       ? "program"
                                            : cause.op;
  if (id.starts_with("aten.")) id.erase(0, id.find('.') + 1);
  if (id.ends_with(".default")) id.erase(id.rfind('.'));
  // A rule that loses its operand's layout gives wrong strides, or else a wrong offset.
  id += "-" + std::string(name_of(cause.kind == Kind::offset ? Kind::stride : cause.kind));
  if (!cause.context.empty()) id += "-" + cause.context;
  const std::string type = cause.signature.substr(0, cause.signature.find(':'));
  if (cause.kind == Kind::error && !type.empty() && type != "RuntimeError") id += "-" + type;
  std::ranges::replace(id, ':', '.');  // Of backend:NAME. An id is a file's name, and one word.
  return id + cause.qualifiers;
}

bool is_settled_at_once(const Cause& cause) {
  return !cause.op.empty() && (is_metadata(cause.kind) || is_fatal(cause.kind));
}

}  // namespace stridefuzz
