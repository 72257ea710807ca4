#include "oracle/blame/cause.h"

namespace stridefuzz {

NLOHMANN_JSON_SERIALIZE_ENUM(Mechanism, {{Mechanism::pointwise, "pointwise"},
                                         {Mechanism::write, "write"},
                                         {Mechanism::resize, "resize"},
                                         {Mechanism::inplace_view, "inplace_view"},
                                         {Mechanism::saved_tensor, "saved_tensor"}})

std::string id_of(const Cause& cause) {
  std::string id = cause.op.value_or("program");
  if (cause.shared) id = std::visit([](const auto& code) { return Json(code); }, *cause.shared);
  if (id.starts_with("aten.")) id.erase(0, id.find('.') + 1);
  if (id.ends_with(".default")) id.erase(id.rfind('.'));
  const auto add_if = [&](bool holds, std::string_view word) {
    if (holds) id += "-" + std::string(word);
  };
  // A rule that loses its operand's layout gives wrong strides, or else a wrong offset.
  id += "-" + name_of(cause.kind == Kind::offset ? Kind::stride : cause.kind);
  if (const auto* whole = std::get_if<WholePipeline>(&cause.context)) {
    id += "-" + whole->pipeline->name;
    add_if(whole->phase == Phase::backward, "backward");
    add_if(!whole->case_name.empty(), whole->case_name);
  }
  add_if(std::holds_alternative<AfterSizeOneStride>(cause.context), "size1");
  const std::string& type = cause.signature.error_type;
  add_if(cause.kind == Kind::error && !type.empty() && type != "RuntimeError", type);
  add_if(cause.in_meta_kernel, "meta");
  for (const NeedInfo& x : need_table()) add_if(cause.needs.contains(x.need), x.name);
  std::ranges::replace(id, ':', '.');  // Of backend:NAME. An id is a file's name, and one word.
  return id;
}

bool is_settled_at_once(const Cause& cause) {
  return cause.op && (is_metadata(cause.kind) || is_fatal(cause.kind));
}

}  // namespace stridefuzz
