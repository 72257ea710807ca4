#include "program/operators.h"

#include <gtest/gtest.h>

namespace stridefuzz {
namespace {

TEST(Operators, WriteWhereTheirSchemaSaysSo) {
  for (const char* op : {"aten.add_.Tensor", "aten.__iand__.Tensor", "aten.sort.values"}) {
    EXPECT_TRUE(writes_in_place({.op = op})) << op;
  }
  for (const char* op : {"aten.native_batch_norm.default", "aten.instance_norm.default",
                         "aten.rrelu_with_noise.default"}) {
    EXPECT_TRUE(may_write({.op = op}) && !writes_in_place({.op = op})) << op;
  }
  for (const char* op : {"aten.__and__.Tensor", "aten.native_batch_norm_backward.default"}) {
    EXPECT_FALSE(may_write({.op = op})) << op;
  }
}

TEST(Operators, HaveTheirOtherFacts) {
  EXPECT_TRUE(observes_layout("aten.as_strided_scatter.default"));
  EXPECT_FALSE(observes_layout("aten.convolution.default"));
  EXPECT_TRUE(gives_arbitrary_values("aten.randn_like.default"));
  EXPECT_FALSE(gives_arbitrary_values("aten.native_dropout.default"));
  EXPECT_TRUE(is_backward_kernel("aten.cudnn_batch_norm_backward.default"));
  EXPECT_EQ(facts_of("aten.log_sigmoid_forward.default").scratch_results, std::set<size_t>{1});
  EXPECT_TRUE(facts_of("aten.linalg_lu_factor.default").scratch_results.empty());
  EXPECT_EQ(facts_of("aten.slice_copy.Tensor").counterpart, "aten.slice.Tensor");
  EXPECT_EQ(facts_of("aten.index_copy.default").counterpart, "");
}

TEST(Operators, OfAUserHaveOnlyWhatAWorkerSays) {
  for (const std::string op : {"mine.as_strided.default", "mine.empty_backward_.default"}) {
    EXPECT_TRUE(facts_of(op).traits.empty()) << op;
  }
  learn_operators(R"({"mine.update.default":
      {"traits": ["writes", "in_place"], "scratch_results": [], "counterpart": "",
       "functional_form": ""}})");
  EXPECT_TRUE(writes_in_place({.op = "mine.update.default"}));
}

}  // namespace
}  // namespace stridefuzz
