#include "fuzz/workers/engine_client.h"

#include "fuzz/os/errors.h"
#include "fuzz/os/gpus.h"
#include "fuzz/os/paths.h"
#include "fuzz/workers/release.h"

namespace stridefuzz {
namespace {

constexpr const char* kAllocatorTuning =
    "glibc.malloc.tcache_count=4096:glibc.malloc.mxfast=0:glibc.malloc.top_pad=16777216";

constexpr std::string_view kNativeCanary = R"(stridefuzz program 1
input x: float32[2, 3]
y = aten.neg_.default(x)
output y
)";

constexpr std::string_view kLayoutCanary = R"(stridefuzz program 1
input x: float32[2, 3] order=[1, 0]
y = aten.layer_norm.default(x, [3])
output y
)";

Order only(uint64_t number, const Order& all) {
  Order one = all;
  one.first += number;
  one.count = 1;
  one.parents.clear();
  if (number < all.parents.size()) one.parents = {all.parents[number]};
  if (!all.bytes.empty()) one.bytes = {all.bytes.at(number)};
  return one;
}

std::unique_ptr<Worker> start_engine(const Setup& setup) {
  require_engine();
  const bool is_mock = setup.has_native() && setup.device == kMockDevice;
  Variables variables = setup.variables;
  if (is_mock) variables.merge(variables_for_mock_gpu());
  const std::string others =
      is_mock ? variables.at("LD_LIBRARY_PATH") : from_environment("LD_LIBRARY_PATH", "");
  variables["LD_LIBRARY_PATH"] =
      (torch_folder() / "lib").string() + (others.empty() ? "" : ":" + others);
  // Tiny tensors come and go so fast that glibc's default caches cost a tenth of the time.
  variables["GLIBC_TUNABLES"] = from_environment("GLIBC_TUNABLES", kAllocatorTuning);
  // Generating needs no GPU, so without the native pipeline the engine leaves it alone.
  const std::string device = !setup.has_native() ? "cpu" : is_mock ? "cuda" : setup.device;
  return std::make_unique<Worker>(Command{engine_binary(), device}, variables, setup.limits);
}

}  // namespace

EngineClient::EngineClient(Setup setup) : setup_(std::move(setup)), worker_(start_engine(setup_)) {}

Environment EngineClient::environment() {
  const std::string gpu = setup_.device == kMockDevice ? setup_.device : "cuda";
  return {worker_->greeting().at("torch"), why_not_on_cuda().empty() ? gpu : "cpu",
          setup_.limits.timeout, setup_.limits.memory_mb};
}

std::string EngineClient::why_not_on_cuda() { return worker_->greeting().at("why_no_cuda"); }

void EngineClient::run_canary() {
  // The mock shows no wrong value.
  const Report report = setup_.device == kMockDevice
                            ? run_with(parse_program(kLayoutCanary), {"layer-norm-strides"})
                            : run_with(parse_program(kNativeCanary), {"dropped-mutation"});
  if (const std::optional<std::string> why = why_canary_missed(report, Target::in_engine())) {
    throw EnvironmentError(*why);
  }
}

std::vector<Generated> EngineClient::generate(Order order) {
  if (worker_->needs_recycling()) worker_ = start_engine(setup_);
  const auto answer = worker_->ask({{"generate", order}, {"faults", setup_.faults}});
  if (const auto* generated = std::get_if<Json>(&answer)) return *generated;
  if (order.keeps_journal) return {worker_->progress().get<Generated>()};
  // Generating is repeatable. So each is made again alone, to cost only itself if it kills the
  // worker.
  std::vector<Generated> all;
  order.keeps_journal = order.count == 1;
  order.screens = order.screens && !order.keeps_journal;
  for (uint64_t i = 0; i < order.count; ++i) all.push_back(generate(only(i, order)).front());
  return all;
}

std::string EngineClient::describe(const Program& program) {
  if (const std::string why = why_not_on_cuda(); is_cuda(setup_.device) && !why.empty())
    throw NoDevice("the native pipeline sees no CUDA device: " + why);
  const auto answer = worker_->ask({{"describe", program}, {"faults", setup_.faults}});
  if (const auto* death = std::get_if<Death>(&answer)) {
    throw EnvironmentError("the engine died: " + death->detail);
  }
  const Json& reply = std::get<Json>(answer);
  if (reply.contains("refusal")) throw UsageError(reply.at("refusal").get<std::string>());
  return reply.at("text");
}

Report EngineClient::run(const Program& program, const Target& /*target*/) {
  return run_with(program, setup_.faults);
}

Report EngineClient::run_with(const Program& program, const std::vector<std::string>& faults) {
  Report report = worker_->run({{"run", program}, {"faults", faults}});
  report.device = environment().device;
  return report;
}

bool EngineClient::is_rejected_by_cpu(const Program& program, const Target& /*target*/) {
  return why_not_on_cuda().empty() &&
         has_rejection(
             worker_->run({{"run", program}, {"faults", setup_.faults}, {"on_cpu", true}}));
}

}  // namespace stridefuzz
