#include <boost/algorithm/string/replace.hpp>

#include "program/python.h"
#include "program/validate.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

// Every construct of format version 1. It must parse, and print the same, in every release.
const std::string kEverything = R"(stridefuzz program 1
bind m=3 n=2
bind m=0 n=7
input x: float16[n, 3, 4, m] channels_last requires_grad
input y: float32[n, 4] order=[1, 0] step=[0, 2] start=[0, 1] positive
input z: int64[2] strides=[n] offset=m below=n
input scalar: bool[]
input whole: complex64[4] strides=[2] storage=12
input part: complex64[2] strides=[1] offset=n shares=whole conj neg
input rows: int64[2] below=5 distinct
f = aten.full.default([2], 1.5, device=whole.device) after_break no_grad autocast
a, b = aten.max.dim(x, -1, keepdim=True)
c, = aten.unbind.int(y)
d = my_ops.mixed.out(None, [a.size(0) * (b.size(-1) + 1), 7 - (2 - 1), 9 // 2 % 3], [[c], []])
e = aten.random.from(z, 1e-05, -2.0, float("-inf"), "é \"#\"\n", dtype=torch.bfloat16)
output a tangent step=[1, 2, 1]
output e
expect pow.Scalar-stride
)";

TEST(Text, PrintsWhatItRead) { EXPECT_EQ(to_text(parse_program(kEverything)), kEverything); }

TEST(Text, RoundTripsGeneratedPrograms) {
  for_all(300, [] {
    const Program program = *arbitrary_program(libtorch());
    RC_ASSERT(parse_program(to_text(program)) == program);
  });
}

TEST(Text, ReadsFilesAsEditorsSaveThem) {
  const Program clean = parse_program(kEverything);
  for (const char* line_end : {"\r\n", "\r", " \t\n\n", "  # note\n"}) {
    EXPECT_EQ(parse_program(boost::replace_all_copy(kEverything, "\n", line_end)), clean);
  }
  EXPECT_EQ(parse_program("\xEF\xBB\xBF\n# title\n  " + kEverything), clean);
  EXPECT_EQ(parse_program(kEverything.substr(0, kEverything.size() - 1)), clean);
}

std::string error_in(const std::string& text) {
  try {
    parse_program(text, "p.sfz");
  } catch (const ParseError& error) {
    return error.what();
  }
  return "no error";
}

TEST(Text, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"input y: float33[2]", "unknown dtype 'float33'"},
      {"input y: float32[n]", "no bind line gives 'n' a value"},
      {"input y: float32[-1]", "-1 is negative"},
      {"input y: float32[2", "expected ',' or ']', but the line ends"},
      {"input y: float32[2] channels_last", "a layout for 4 dimensions does not fit 1"},
      {"input y: float32[2, 2] order=[1, 1]", "order must name each dimension once"},
      {"input y: float32[2] offset=1", "offset needs strides"},
      {"input y: float32[2] shares=x", "shares needs strides"},
      {"input y: float32[2] strides=[1] offset=1 shares=x", "it reaches beyond the storage of 'x'"},
      {"input y: float32[2] strides=[1] shares=y", "'y' is not an input defined above"},
      {"input y: int64[2] step=[2] below=3 distinct",
       "there are not enough distinct integers below 3"},
      {"input y: int64[2] distinct", "distinct needs int64 and below"},
      {"input y: float32[2] conj", "conj needs a complex dtype"},
      {"y = aten.neg.default(x) nograd", "unknown mark 'nograd' after a call"},
      {"input y: int64[2] requires_grad", "int64 cannot require grad"},
      {"input y: float32[5000, 5000]", "the inputs hold more than 16777216 elements"},
      {"input y: float32[4611686018427387904, 4]", "cannot compute 4 * 4611686018427387904"},
      {"input x: float32[2]", "'x' is defined twice"},
      {"lambda = aten.neg.default(x)", "'lambda' cannot be used as a name"},
      {"y = aten.neg.default(z)", "'z' is not a tensor defined above"},
      {"y = neg(x)", "'neg' is not a schema name such as aten.roll.default"},
      {"y = aten.neg.default(x); import os", "expected the end of the line, found \";\""},
      {"y = aten.neg.default(x.grad)", "expected size(DIM) or device, found \"grad)\""},
      {"y = aten.to.dtype(x, torch.load)", "torch.load is not a dtype or a memory format"},
      {"y = aten.add.Tensor(alpha=1, x)", "a positional argument follows a keyword"},
      {"y = aten.neg.default(x + 1)", "arithmetic takes numbers and sizes, not x"},
      {"y = aten.neg.default(" + std::string(99, '['), "an argument nests deeper than 32"},
      {"inptu y: float32[2]", "expected '=' after 'inptu', found \"y:\""},
      {"output x tangent", "a tangent needs an input with requires_grad"},
  };
  for (const auto& [line, cause] : cases) {
    EXPECT_EQ(error_in("stridefuzz program 1\r\n\r\ninput x: float32[2]\r\n" + line + "\noutput x"),
              "p.sfz:4: " + cause);
  }
}

TEST(Text, KeepsTheDeviceOfItsFindings) {
  const std::string body = "input device: float32[2]\noutput device\n";
  EXPECT_EQ(to_text(parse_program("stridefuzz program 3\ndevice cuda-mock\n" + body)),
            "stridefuzz program 3\ndevice cuda-mock\n" + body);
  EXPECT_EQ(error_in("stridefuzz program 3\ndevice tpu\n" + body),
            "p.sfz:2: device takes cpu, cuda or cuda-mock");
}

TEST(Text, KeepsWhatItsFindingsRequire) {
  const std::string text =
      "stridefuzz program 5\nrequires import=\"a b\" import=\"c\\n\" shapes=\"static\"\n"
      "input x: float32[2]\nrequires = aten.neg.default(x)\noutput requires\n";
  EXPECT_EQ(to_text(parse_program(text)), text);
  EXPECT_EQ(error_in("stridefuzz program 5\nrequires import=mine\n"),
            "p.sfz:2: expected a string in double quotes, found \"mine\"");
}

TEST(Text, RefusesWhatIsNoProgram) {
  EXPECT_EQ(error_in(""), "p.sfz:1: the file holds no program");
  EXPECT_EQ(error_in("stridefuzz program 1\ninput x: bool[]"),
            "p.sfz:2: the program has no output");
  EXPECT_EQ(error_in("stridefuzz program 6"),
            "p.sfz:1: format version 6 is unknown to this stridefuzz, which reads versions 1 to 5");
  EXPECT_EQ(error_in(std::string(kMaxFileBytes + 1, '\n')), "p.sfz:1: larger than 1048576 bytes");
  EXPECT_EQ(error_in(std::string("\xFF\xFEs\0t\0", 6)),
            "p.sfz:1: not UTF-8 text; save it as UTF-8");
}

TEST(Text, DamagedTextParsesOrGivesAParseError) {
  for_all(2000, [] {
    std::string text = kEverything;
    const auto anywhere = rc::gen::resize(100, rc::gen::inRange<size_t>(0, text.size() - 4));
    text.replace(*anywhere, *rc::gen::inRange(0, 4), kEverything.substr(*anywhere, 2));
    if (error_in(text) != "no error") return;
    const Program program = parse_program(text);
    RC_ASSERT(parse_program(to_text(program)) == program);
  });
}

TEST(Python, ReadsLikeHandWrittenCode) {
  const Program program = program_of(R"(
    bind n=2
    bind n=5
    input x: float32[n, 3, 4] order=[2, 0, 1] step=[2, 0, 1] start=[1, 0, 0] requires_grad
    y = aten.view.default(x, [x.size(0), -1])
    output y tangent order=[1, 0])");
  EXPECT_EQ(to_python(program, "cuda"), R"(def program(x):
    y = torch.ops.aten.view.default(x, [x.size(0), -1])
    return y


def make_inputs():
    bindings = []
    for n in [2, 5]:
        torch.manual_seed(0)
        x = torch.randn(4, 2 * n + 1, 1).to(device="cuda").permute(1, 2, 0)[1::2].expand(n, 3, 4).requires_grad_()
        bindings.append((x,))
    return bindings


def make_tangents(y):
    torch.manual_seed(1)
    return [y.new_empty(y.size(1), y.size(0)).copy_(torch.randn(y.size(1), y.size(0), dtype=y.dtype)).permute(1, 0)]
)");
  EXPECT_EQ(python_op("aten.random.from"), "getattr(torch.ops.aten.random, \"from\")");
}

}  // namespace
}  // namespace stridefuzz
