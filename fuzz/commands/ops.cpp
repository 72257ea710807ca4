#include <fmt/format.h>

#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/workers/workers.h"
#include "generators/op_table.h"
#include "generators/schemas.h"
#include "laws/table.h"

namespace stridefuzz {
namespace {

constexpr uint64_t kProgramsTried = 12;

// Empty if it can be called.
std::string why_not_called(const std::string& op, const Schema& schema, Workers& workers) {
  if (family_of(op).ops.empty())
    return schema.obstacle.empty() ? "its functional form is not called" : schema.obstacle;
  if (!is_in(FamilyKind::from_schemas, op)) return "";
  Order order{
      .policy = {.ops = {op}, .long_program_percent = 0, .usual_max_calls = 1, .view_percent = 0}};
  for (; order.first < kProgramsTried; ++order.first) {
    const std::optional<Program> program = workers.generate(order).front().program;
    if (program && std::ranges::count(program->calls, op, &Call::op) > 0) return "";
  }
  return "eager took none of the calls that were drawn from its schema";
}

}  // namespace

int ops(Setup setup, bool lists_missing) {
  if (!lists_missing) {
    for (const std::string& op : op_names()) fmt::print("{}\n", op);
    return kExitNothingNew;
  }
  setup.targets = {Target::eager()};
  setup.device = "cpu";
  Workers workers(setup);
  for (const auto& [op, schema] : schemas()) {
    const std::string why = why_not_called(op, schema, workers);
    if (!why.empty()) fmt::print("{}\t{}\n", op, why);
  }
  return kExitNothingNew;
}

int op_laws() {
  fmt::print("operator\tcpu\tcuda\n");
  for (const auto& [op, entry] : laws::table())
    fmt::print("{}\t{}\t{}\n", op, entry.cpu.text(), entry.cuda.text());
  return kExitNothingNew;
}

}  // namespace stridefuzz
