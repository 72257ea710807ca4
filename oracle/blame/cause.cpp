#include "oracle/blame/cause.h"

#include "program/operators.h"

namespace stridefuzz {

STRIDEFUZZ_ENUM(Mechanism, pointwise, write, resize, inplace_view, saved_tensor, unused_output)

std::string as_word(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name.erase(0, std::min(name.find_first_not_of('_'), name.size() - 1));
}

std::string subject_of(const Cause& cause) {
  std::string subject = cause.op.value_or("program");
  if (cause.op && !cause.names_overload) {
    subject.erase(subject.rfind('.'));
    if (has_trait(*cause.op, OpTrait::in_place) && subject.ends_with('_') &&
        !subject.ends_with("__"))
      subject.pop_back();
  }
  if (cause.shared)
    subject = std::visit([](const auto& code) { return Json(code); }, *cause.shared);
  if (subject.starts_with("aten.")) subject.erase(0, subject.find('.') + 1);
  if (subject.ends_with(".default")) subject.erase(subject.rfind('.'));
  return subject;
}

std::vector<std::string> scope_of(const Cause& cause) {
  std::vector<std::string> scope;
  if (const auto* whole = std::get_if<WholePipeline>(&cause.context)) {
    scope.push_back(whole->pipeline->name);
    if (whole->phase == Phase::backward) scope.push_back(name_of(whole->phase));
    if (!whole->case_name.empty()) scope.push_back(whole->case_name);
  }
  if (std::holds_alternative<AfterSizeOneStride>(cause.context)) scope.emplace_back("size1");
  // An error's wording changes between releases of PyTorch, so only its type is named.
  const std::string& type = cause.signature.error_type;
  if (cause.kind == Kind::error && !type.empty() && type != "RuntimeError") scope.push_back(type);
  if (cause.in_meta_kernel) scope.emplace_back("meta");
  return scope;
}

std::string joined_id(std::string subject, Kind kind, const std::vector<std::string>& scope) {
  // A rule that loses its operand's layout gives wrong strides, or else a wrong offset.
  std::string id = std::move(subject) + "-" + name_of(kind == Kind::offset ? Kind::stride : kind);
  for (const std::string& word : scope) id += "-" + word;
  std::ranges::replace(id, ':', '.');  // Of backend:NAME. An id is a file's name, and one word.
  return id;
}

std::string id_of(const Cause& cause) {
  using StepKind = CompilerStep::Kind;
  const StepKind step = cause.pass ? cause.pass->kind : StepKind::lowering;
  std::vector<std::string> scope = scope_of(cause);
  for (const NeedInfo& x : need_table()) {
    if (cause.needs.contains(x.need) && cause.names_needs) scope.emplace_back(x.name);
  }
  if (step == StepKind::pass || step == StepKind::scheduler)
    scope.push_back(as_word(cause.pass->name));
  std::ranges::transform(cause.options, std::back_inserter(scope), word_of_option);
  if (!cause.variant.empty()) scope.push_back(cause.variant);
  if (cause.on_cuda) scope.emplace_back(kCudaWord);
  // A pattern spans several operators.
  return joined_id(step == StepKind::pattern ? as_word(cause.pass->name) : subject_of(cause),
                   cause.kind, scope);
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
      {Need::at_first, "at_first", "it first runs on another kind of input"},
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

std::string name_of(Need need) {
  return std::string(std::ranges::find(need_table(), need, &NeedInfo::need)->name);
}

bool is_of_data(Need need) {
  using enum Need;
  return std::set{special, complex, float64, half, integer, strided, data}.contains(need);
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

Needs needs_met_by(const Program& program) {
  Needs met = circumstances_of(program);
  if (has_strided_operand(program)) met.insert(Need::strided);
  for (const Input& input : program.inputs) {
    if (const std::optional<Need> dtype = dtype_class_of(input)) met.insert(*dtype);
  }
  return met;
}

bool has_strided_operand(const Program& program) {
  return std::ranges::any_of(program.inputs,
                             [](const Input& x) { return x.layout != Layout(Arrangement{}); }) ||
         std::ranges::any_of(program.outputs, [](const Output& y) {
           return y.tangent && !y.tangent->is_contiguous();
         });
}

}  // namespace stridefuzz
