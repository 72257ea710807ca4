#include "oracle/blame/cause.h"

#include "program/operators.h"

namespace stridefuzz {

STRIDEFUZZ_ENUM(Mechanism, pointwise, write, resize, inplace_view, saved_tensor, unused_output)

namespace {

// A pass may have any name.
std::string as_word(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name.erase(0, std::min(name.find_first_not_of('_'), name.size() - 1));
}

}  // namespace

std::string id_of(const Cause& cause) {
  std::string id = cause.op.value_or("program");
  if (cause.op && !cause.names_overload) {
    id.erase(id.rfind('.'));
    if (has_trait(*cause.op, OpTrait::in_place) && id.ends_with('_') && !id.ends_with("__"))
      id.pop_back();
  }
  if (cause.shared) id = std::visit([](const auto& code) { return Json(code); }, *cause.shared);
  // A pattern spans several operators, and a lowering is its operator's own.
  using StepKind = CompilerStep::Kind;
  const StepKind step = cause.pass ? cause.pass->kind : StepKind::lowering;
  if (step == StepKind::pattern) id = as_word(cause.pass->name);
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
  for (const NeedInfo& x : need_table())
    add_if(cause.needs.contains(x.need) && cause.names_needs, x.name);
  if (step == StepKind::pass || step == StepKind::scheduler) id += "-" + as_word(cause.pass->name);
  // An id is to be short, so it has the last part of each name.
  for (const std::string& option : cause.options)
    add_if(true, option.substr(option.rfind('.') + 1));
  add_if(!cause.variant.empty(), cause.variant);
  add_if(cause.on_cuda, "cuda");
  std::ranges::replace(id, ':', '.');  // Of backend:NAME. An id is a file's name, and one word.
  return id;
}

bool is_settled_at_once(const Cause& cause) {
  return cause.op &&
         (is_metadata(cause.kind) || is_fatal(cause.kind) || cause.kind == Kind::accepts);
}

const std::vector<NeedInfo>& need_table() {
  static const std::vector<NeedInfo> kNeeds{
      {Need::shared, "shared", "inputs share storage"},
      {Need::after_break, "after_break", "after a graph break"},
      {Need::no_grad, "no_grad", "under no_grad"},
      {Need::autocast, "autocast", "under autocast"},
      {Need::conj, "conj", "an input has the conjugate bit"},
      {Need::neg, "neg", "an input has the negative bit"},
      {Need::special, "special", "an input has particular values"},
      {Need::number, "number", "an input is a Python number"},
      {Need::subclass, "subclass", "an input is of a tensor subclass"},
      {Need::wrapper, "wrapper", "an input is of a wrapper subclass"},
      {Need::at_first, "at_first", "the first call has another kind of input"},
      {Need::captured, "captured", "with data-dependent sizes and numbers captured"},
      {Need::seeded, "seeded", "with eager's random numbers"},
      {Need::checkpoint, "checkpoint", "under checkpointing", RegionKind::checkpoint},
      {Need::autocast_block, "autocast_block",
       "in a function that is called with autocast on or off", RegionKind::autocast},
      {Need::cond, "cond", "in torch.cond", RegionKind::cond},
      {Need::while_loop, "while_loop", "in torch.while_loop", RegionKind::while_loop},
      {Need::scan, "scan", "in scan", RegionKind::scan},
      {Need::vmap, "vmap", "under vmap", RegionKind::vmap},
      {Need::grad, "grad", "under torch.func.grad", RegionKind::grad},
      {Need::jvp, "jvp", "under torch.func.jvp", RegionKind::jvp},
      {Need::function, "function", "in an autograd.Function", RegionKind::function},
      {Need::again, "again"},
      {Need::complex, "complex"},
      {Need::float64, "double"},
      {Need::half, "half"},
      {Need::integer, "integer"},
      {Need::strided, "strided"},
      {Need::data, "data"},
      {Need::write, "write"},
      {Need::backward, "backward"}};
  return kNeeds;
}

Needs circumstances_of(const Program& program) {
  Needs found;
  for (const Call& call : program.calls) {
    if (call.marks.after_break) found.insert(Need::after_break);
    if (call.marks.no_grad) found.insert(Need::no_grad);
    if (call.marks.autocast) found.insert(Need::autocast);
    if (call.marks.captured) found.insert(Need::captured);
    if (call.marks.seeded) found.insert(Need::seeded);
    if (const std::optional<Delimiter> delimiter = delimiter_of(call.op))
      found.insert(
          std::ranges::find(need_table(), std::optional(delimiter->kind), &NeedInfo::region)->need);
  }
  for (const Input& input : program.inputs) {
    if (!input.shares.empty()) found.insert(Need::shared);
    if (input.conj) found.insert(Need::conj);
    if (input.neg) found.insert(Need::neg);
    if (!input.among.empty()) found.insert(Need::special);
    if (input.number) found.insert(Need::number);
    if (input.subclass) found.insert(Need::subclass);
    if (input.wrapper) found.insert(Need::wrapper);
    if (input.at_first) found.insert(Need::at_first);
  }
  return found;
}

std::optional<Need> dtype_class_of(const Input& input) {
  const bool is_index =
      input.below || (!input.values.empty() && !is_differentiable(input.dtype)) ||
      (input.dtype == DType::int64 && std::ranges::count(input.sizes, Size{0}) > 0);
  if (input.dtype == DType::float32 || input.dtype == DType::boolean || is_index || input.number)
    return std::nullopt;
  if (input.dtype == DType::float64) return Need::float64;
  return is_floating(input.dtype) || is_float8(input.dtype) ? Need::half
         : is_complex(input.dtype)                          ? Need::complex
                                                            : Need::integer;
}

bool has_strided_operand(const Program& program) {
  return std::ranges::any_of(program.inputs,
                             [](const Input& x) { return x.layout != Layout(Arrangement{}); }) ||
         std::ranges::any_of(program.outputs, [](const Output& y) {
           return y.tangent && !y.tangent->is_contiguous();
         });
}

}  // namespace stridefuzz
