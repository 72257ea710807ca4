#include "fuzz/sources/sources.h"

#include "generators/op_table.h"

namespace stridefuzz {
namespace {

constexpr size_t kOpsInRotation = 24;
// Most wrong strides come from the order of the dimensions.
constexpr std::array kLayoutsInTurn{LayoutClass::permuted,      LayoutClass::channels_last,
                                    LayoutClass::mixed,         LayoutClass::contiguous,
                                    LayoutClass::channels_last, LayoutClass::sliced,
                                    LayoutClass::permuted,      LayoutClass::expanded};

void add_rare_dtypes(Policy& policy) {
  even_out_dtypes(policy);
  policy.dtypes.insert(policy.dtypes.end(),
                       {{DType::int8, 2}, {DType::uint8, 2}, {DType::int16, 1}});
}

// So many of the list, from where the turn before has stopped.
void add_in_turn(Policy& policy, const std::vector<std::string>& ops, uint64_t turn, size_t count) {
  for (size_t i = 0; i < count; ++i) policy.ops.push_back(ops[(turn * count + i) % ops.size()]);
}

Order open_order(const Turn& turn) {
  const uint64_t candidates = turn.stock.is_guided ? kMostCandidates : 1;
  return {.policy = turn.policy,
          .seed = turn.seed,
          .first = turn.number * candidates,
          .count = candidates,
          .with_features = true};
}

Order sized(const Turn& turn, int least_calls, int most_calls, uint64_t candidates) {
  Order order = open_order(turn);
  order.count = candidates;
  Policy& policy = order.policy;
  policy.long_program_percent = 0;
  policy.min_calls = std::max(policy.min_calls, std::min(least_calls, policy.max_calls));
  policy.usual_max_calls = std::max(policy.min_calls, most_calls);
  return order;
}

// The programs begin with the operator, and the layout, whose turn it is.
Order aimed(const Turn& turn, Order order) {
  const size_t ops = turn.stock.aims.size();
  const uint64_t count = turn.count;
  order.policy.first_op = turn.stock.aims[count % ops];
  order.policy.first_layouts = {{kLayoutsInTurn.at(count / ops % kLayoutsInTurn.size()), 1}};
  order.policy.ranks = {{2, 2}, {3, 2}, {4, 4}, {5, 1}};
  order.policy.reuse_percent = 97;
  if ((count % ops + count / ops) % 2 == 1) even_out_dtypes(order.policy);
  return order;
}

// Short programs with little in them but what the variety asks for.
Policy with_variety(Policy policy, const Variety& variety) {
  policy.variety = variety;
  policy.long_program_percent = 0;
  policy.usual_max_calls = std::max(policy.min_calls, 3);
  policy.view_percent /= 2;
  policy.marks_percent /= 3;
  return policy;
}

Order varied(const Turn& turn, const Variety& variety) {
  Order order = sized(turn, 1, 1, 2);
  order.policy = with_variety(turn.policy, variety);
  return order;
}

// One call of each of the operators whose turn it is.
Order each_once(const Turn& turn, Policy policy, const std::vector<std::string>& ops, int calls) {
  policy.min_calls = policy.usual_max_calls = std::min(calls, policy.max_calls);
  policy.calls_each_op = true;
  add_in_turn(policy, ops, turn.count, policy.min_calls);
  Order order = sized(turn, 1, 1, 1);
  order.policy = std::move(policy);
  return order;
}

// A cheap pipeline takes little longer for a long program.
Order of_layouts(const Turn& turn) {
  Order order = aimed(turn, sized(turn, 8, 14, 2));
  order.policy.view_percent = 10;
  order.policy.reuse_percent = 70;  // Only a new input can have any layout and dtype.
  even_out_dtypes(order.policy);
  order.policy.ops.clear();
  add_in_turn(order.policy, turn.stock.aims, turn.count, kOpsInRotation);
  return order;
}

// Sizes that fill a vector or a tile, and few that leave a rule nothing to get wrong.
void fit_for_kernels(Policy& policy) {
  policy.reads_views = true;
  policy.marks_percent = policy.alias_percent = 0;
  policy.size_one_percent /= 2;
  policy.wide_percent = 14;
  policy.max_elements *= 4;
  policy.backward_percent = policy.backward_percent * 3 / 5;
  policy.ranks = {{2, 8}, {1, 3}, {3, 6}, {4, 3}};
  policy.layouts.emplace_back(LayoutClass::contiguous, 40);
  policy.dtypes.insert(policy.dtypes.end(), {{DType::int64, 8},
                                             {DType::int32, 3},
                                             {DType::int8, 2},
                                             {DType::uint8, 2},
                                             {DType::boolean, 3}});
}

// Of several calls of the operator, the guide takes the one with the most new pairs of arguments.
Order of_one_call(const Turn& turn, const std::vector<std::string>& ops) {
  Order order = sized(turn, 1, 1, kMostCandidates);
  fit_for_kernels(order.policy);
  order.policy.variety = {.arguments = 50, .boundaries = 75};
  order.policy.empty_percent = 0;
  order.policy.first_op = ops[turn.count % ops.size()];
  return order;
}

Order of_chains(const Turn& turn) {
  Order order = sized(turn, 4, 9, 4);
  Policy& policy = order.policy;
  fit_for_kernels(policy);
  policy.variety = {.boundaries = 20};
  policy.reuse_percent = 97;
  policy.view_percent = policy.view_percent * 3 / 2;
  policy.extra_output_percent *= 2;
  if (turn.stock.has_named_ops || turn.stock.links.empty()) return order;
  policy.variety = {.boundaries = 20, .idioms = 2, .rewrites = 25, .writes = 4};
  // With few operators, those that must meet for a bug do so far more often than with all.
  constexpr size_t kOpsInChain = 8;
  for (const char* name : {"add.Tensor", "mul.Tensor", "cat", "constant_pad_nd"})
    policy.ops.push_back(aten_schema_name(name));
  add_in_turn(policy, turn.stock.links, turn.count, kOpsInChain);
  return order;
}

Order of_nests(const Turn& turn) {
  Order order = sized(turn, 4, 8, 1);
  Policy& policy = order.policy;
  fit_for_kernels(policy);
  policy.variety = {.loops = 100};
  policy.empty_percent = 0;
  policy.backward_percent /= 2;
  return order;
}

Order of_blocks(const Turn& turn) {
  Order order = sized(turn, 1, 1, 1);
  Policy& policy = order.policy;
  policy.variety = {.blocks = 100, .real_size = 3};
  policy.max_elements = int64_t{1} << 24;
  policy.backward_percent = policy.backward_percent * 7 / 5;
  policy.third_binding_percent = 0;
  policy.extra_output_percent /= 2;
  return order;
}

Order of_views(const Turn& turn) {
  Order order = sized(turn, 2, 5, 4);
  order.policy.ops = table_op_names();
  std::erase_if(order.policy.ops,
                [](const std::string& op) { return !is_in(FamilyKind::writes, op); });
  add_in_turn(order.policy, turn.stock.aims, turn.count, 3);
  order.policy.alias_percent *= 2;
  order.policy.backward_percent /= 2;
  return order;
}

Order of_kernels(const Turn& turn) {
  Policy policy = with_variety(turn.policy, {.arguments = 20});
  policy.view_percent = policy.marks_percent = policy.alias_percent = policy.empty_percent = 0;
  policy.reuse_percent = 20;
  policy.backward_percent /= 2;
  std::erase_if(policy.layouts, [](auto& x) { return x.first == LayoutClass::contiguous; });
  return each_once(turn, policy, turn.stock.kernels, 16);
}

Order of_numerics(const Turn& turn) {
  return each_once(turn, for_numerics(turn.policy), turn.stock.numerics, 6);
}

Order of_schemas(const Turn& turn) {
  Order order = varied(turn, {});
  add_in_turn(order.policy, turn.stock.from_schemas, turn.count, 6);
  order.policy.min_calls = order.policy.usual_max_calls;
  return order;
}

Order of_arguments(const Turn& turn) {
  Order order = varied(turn, {.arguments = 90});
  Policy& policy = order.policy;
  policy.empty_percent = 4;
  add_rare_dtypes(policy);
  for (auto& entry : policy.dtypes) entry.second *= 2;
  for (const DType dtype :
       {DType::uint16, DType::uint32, DType::uint64, DType::float8_e4m3fn, DType::float8_e5m2})
    policy.dtypes.emplace_back(dtype, 1);
  return order;
}

Order of_values(const Turn& turn) {
  Order order = varied(
      turn, {.arguments = 10, .special_values = 80, .idioms = turn.stock.has_named_ops ? 0 : 15});
  Policy& policy = order.policy;
  policy.size_one_percent = policy.empty_percent = 0;
  policy.reuse_percent = 60;
  policy.dtypes.insert(policy.dtypes.end(),
                       {{DType::int8, 4}, {DType::uint8, 4}, {DType::int32, 4}});
  return order;
}

Order of_sizes(const Turn& turn) {
  Order order = varied(turn, {.special_values = 40, .large_size = 70});
  order.policy.max_elements = int64_t{1} << 22;
  order.policy.ranks = {{2, 3}, {1, 3}, {3, 2}, {4, 1}};
  add_rare_dtypes(order.policy);
  return order;
}

Order of_idioms(const Turn& turn) {
  Order order = varied(turn, {.idioms = 85});
  order.policy.wide_percent = 15;
  return order;
}

Order of_writes(const Turn& turn) {
  Order order = varied(turn, {.writes = 85});
  order.policy.extra_output_percent *= 3;
  order.policy.marks_percent *= 3;
  return order;
}

Order of_aliasing(const Turn& turn) {
  Order order = varied(turn, {.arguments = 30, .probes = 100});
  order.policy.backward_percent /= 3;
  return order;
}

Order of_inputs(const Turn& turn) {
  Order order = varied(turn, {.subclasses = 50, .other_first_call = 50});
  order.policy.alias_percent *= 2;
  return order;
}

Order around(const Turn& turn, const std::vector<CompilerPattern>& patterns) {
  SeededChoices choices(~turn.seed, turn.number);
  Order order = sized(turn, 1, 1, 1);
  order.pattern = patterns[turn.count % patterns.size()];
  const uint64_t round = turn.count / patterns.size();
  const bool is_exact = round == 0 || (!order.pattern->is_example && Dice(choices).chance(20));
  order.near_miss = is_exact         ? NearMiss::none
                    : round % 3 == 1 ? NearMiss::likeliest
                                     : NearMiss::any;
  return order;
}

Order of_examples(const Turn& turn) {
  Order order = around(turn, turn.stock.examples);
  if (order.near_miss != NearMiss::none) order.near_miss = NearMiss::any;
  for (const Input& input : order.pattern->program.inputs) {
    const Binding& binding = order.pattern->program.bindings[0];
    order.policy.max_elements = std::max(
        order.policy.max_elements, 16 * geometry_of(input.sizes, input.layout, binding).numel());
  }
  return order;
}

Order of_reaching(const Turn& turn) {
  Order order = around(turn, turn.stock.reaching);
  fit_for_kernels(order.policy);
  return order;
}

Order of_corpus(const Turn& turn) {
  Order order = open_order(turn);
  order.parents.assign(order.count, turn.stock.parents[turn.count % turn.stock.parents.size()]);
  return order;
}

bool has_aims(const Stock& x) { return !x.aims.empty(); }
// Custom operators that can be called only as their examples are leave nothing else to vary.
bool is_open(const Stock& x) { return has_aims(x) || x.examples.empty(); }
bool varies_named_ops(const Stock& x) { return x.varies_programs && is_open(x); }
bool varies_any_op(const Stock& x) { return x.varies_programs && !x.has_named_ops; }
bool compares_values(const Stock& x) {
  return varies_named_ops(x) && std::ranges::any_of(x.targets, [](const Target& y) {
           return y.pipeline->role.has_values;
         });
}
bool has_compiler(const Stock& x) {
  return varies_any_op(x) &&
         std::ranges::any_of(x.targets, [](const Target& y) { return y.pipeline->is_compiler(); });
}

}  // namespace

bool takes_blocks(const Target& target) {
  const Pipeline& pipeline = *target.pipeline;
  return pipeline.effort.cost == Cost::expensive && !pipeline.role.takes_only_scenarios;
}

void even_out_dtypes(Policy& policy) {
  constexpr int kEvenWeight = 7;
  for (auto& [dtype, weight] : policy.dtypes) weight = std::min(weight, kEvenWeight);
}

Policy for_numerics(Policy policy) {
  policy = with_variety(std::move(policy), {.arguments = 30, .special_values = 60});
  policy.view_percent = policy.marks_percent = policy.alias_percent = 0;
  policy.reuse_percent = policy.size_one_percent = policy.empty_percent = 0;
  policy.backward_percent /= 2;
  policy.wide_percent = 40;
  policy.ranks = {{1, 3}, {2, 2}};
  policy.layouts = {{LayoutClass::contiguous, 1}};
  add_rare_dtypes(policy);
  policy.dtypes.insert(policy.dtypes.end(), {{DType::float32, 10}, {DType::boolean, 2}});
  return policy;
}

std::span<const Source> sources() {
  using enum SourceTrait;
  // clang-format off
  static const std::vector<Source> kSources{
      // Weights: generated, traced, lowered, built, screened.
      {"operators", {170,  10,  80,  16,   8}, [](const Stock& x) { return !x.operators.empty(); }, [](const Turn& x) { return of_one_call(x, x.stock.operators); }, {one_call}},
      {"chains",    { 16,  8, 22, 20, 20}, has_aims, of_chains, {joins_corpus}},
      {"nests",     { 16,  2, 22, 90,  6}, has_compiler, of_nests, {fills_kernels}},
      {"layouts",   { 10, 10,  1,  1,  0}, [](const Stock& x) { return x.aims.size() > kOpsInRotation; }, of_layouts, {joins_corpus}},
      {"mutants",   {  3,  5,  1,  1,  0}, is_open, open_order, {joins_corpus, mutates_corpus}},
      {"views",     {  6, 20,  3,  3,  2}, [](const Stock& x) { return has_aims(x) && !x.has_named_ops && x.takes_writes; }, of_views, {joins_corpus}},
      {"kernels",   { 12,  0,  0,  0,  0}, [](const Stock& x) { return x.sweeps_kernels; }, of_kernels, {only_eager}},
      {"numerics",  { 12,  3,  1, 26,  0}, [](const Stock& x) { return compares_values(x) && !x.has_named_ops && !x.numerics.empty(); }, of_numerics},
      {"schemas",   {  2,  3,  1, 0.5,  0}, [](const Stock& x) { return varies_any_op(x) && !x.from_schemas.empty(); }, of_schemas},
      {"arguments", {  3,  3,  1,  1,  0}, varies_named_ops, of_arguments},
      {"values",    {  3,  3,  1,  1,  0}, compares_values, of_values},
      {"sizes",     {  2,  3,  1,  2,  0}, compares_values, of_sizes},
      {"idioms",    {  5,  7,  4,  6, 25}, varies_any_op, of_idioms},
      {"writes",    {  6,  7,  5,  6,  8}, varies_any_op, of_writes},
      {"aliasing",  {  4,  5,  3,  3,  2}, varies_any_op, of_aliasing},
      {"numbers",   {  2,  3,  1,  1,  0}, has_compiler, [](const Turn& x) { return varied(x, {.numbers = 85}); }, {symbolic}},
      {"regions",   {  3,  5,  1,  1,  0}, has_compiler, [](const Turn& x) { return varied(x, {.regions = 85}); }},
      {"random",    {  1,  2,  0,  1,  0}, has_compiler, [](const Turn& x) { return varied(x, {.random = 80}); }},
      {"inputs",    {  1,  2,  1, 0.5,  0}, has_compiler, of_inputs},
      {"rejected",  {  1,  2, 0.5, 0.5,  0}, has_compiler, [](const Turn& x) { return varied(x, {.rejected = 100}); }},
      {"patterns",  { 15,  3,  2,  2, 75}, [](const Stock& x) { return !x.patterns.empty(); }, [](const Turn& x) { return around(x, x.stock.patterns); }, {exact, for_compilers}},
      {"blocks",    {  6,  5, 10, 24,  0}, [](const Stock& x) { return x.takes_blocks; }, of_blocks, {only_kernels, fills_kernels}},
      {"python",    { 28,  0,  2,  0,  2}, [](const Stock& x) { return x.takes_scenarios; }, nullptr, {}, ScenarioKind::python},
      {"sequences", { 30,  0,  2,  0,  2}, [](const Stock& x) { return x.takes_scenarios; }, nullptr, {}, ScenarioKind::sequences},
      // These come with something that the user has given, which is what the run is for.
      {"fusions",   {220,  99,  99,  99,  99}, [](const Stock& x) { return !x.fusions.empty(); }, [](const Turn& x) { return around(x, x.stock.fusions); }, {exact}},
      {"examples",  { 90, 40, 40, 40, 40}, [](const Stock& x) { return !x.examples.empty(); }, of_examples, {exact}},
      {"changes",   {600, 200, 200, 200, 200}, [](const Stock& x) { return !x.changed.empty(); }, [](const Turn& x) { return of_one_call(x, x.stock.changed); }, {exact, one_call}},
      {"reaching",  {150, 200, 200, 200, 200}, [](const Stock& x) { return !x.reaching.empty(); }, of_reaching, {exact}},
      {"corpus",    { 60, 25, 25, 25, 25}, [](const Stock& x) { return !x.parents.empty(); }, of_corpus, {joins_corpus}}};
  // clang-format on
  return kSources;
}

const Source* source_named(std::string_view name) {
  const auto found = std::ranges::find(sources(), name, &Source::name);
  return found == sources().end() ? nullptr : &*found;
}

double Source::weight_with(const Stock& stock) const {
  constexpr double kWorthWithoutCheapPipeline = 2.5;
  const bool has_cheap_pipeline = std::ranges::any_of(
      stock.targets, [](const Target& x) { return x.pipeline->effort.cost == Cost::cheap; });
  // Each program then goes into a pack, where it costs by its calls.
  constexpr double kCallsInUsualProgram = 5;
  constexpr double kLeastWeight = 0.1;
  const auto takes_packs = [](const Target& x) { return x.pipeline->effort.trials > 0; };
  if (!stock.targets.empty() && std::ranges::all_of(stock.targets, takes_packs)) {
    return std::max(kLeastWeight, weight_in({stock.targets[0].pipeline}) *
                                      (is(SourceTrait::one_call) ? kCallsInUsualProgram : 1));
  }
  return weights.generated *
         (is(SourceTrait::for_compilers) && !has_cheap_pipeline ? kWorthWithoutCheapPipeline : 1);
}

double Source::weight_in(const Target& compiler, bool is_for_kernels) const {
  constexpr double kWorthOfSymbols = 10;
  const Pipeline& pipeline = *compiler.pipeline;
  const double weight = is_for_kernels                                         ? weights.built
                        : pipeline.code.parts.contains(CompilerPart::lowering) ? weights.lowered
                        : pipeline.takes_options()                             ? weights.screened
                                                                               : weights.traced;
  return weight * (compiler.dynamic && is(SourceTrait::symbolic) ? kWorthOfSymbols : 1);
}

}  // namespace stridefuzz
