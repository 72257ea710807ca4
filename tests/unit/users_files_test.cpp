// What is read from a user's files, and what is said of them.

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/os/relative_paths.h"
#include "fuzz/store/known.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

class UsersFiles : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string known_from(const std::string& line) const {
    write_file(folder / "mine.txt", line);
    return to_text(read_known(folder / "mine.txt"));
  }

  const std::filesystem::path folder = make_temporary_folder();
};

TEST_F(UsersFiles, AConditionMayBeTypedWithSpaces) {
  const std::string clean = known_from(
      "a-value old when=aten.roll.default,rank4..,permuted match=fake/a-value/strided,half");
  EXPECT_EQ(known_from("a-value when=aten.roll.default, rank4.., permuted old "
                       "match=fake/a-value/strided, half"),
            clean);
  EXPECT_EQ(known_from("a-value old when = aten.roll.default ,rank4.. , permuted "
                       "match= fake/a-value/strided,half"),
            clean);
}

TEST_F(UsersFiles, AConditionThatCannotBeReadIsNoNote) {
  for (const char* line : {"a-value when=aten.roll.default rank4..", "a-value when=roll, permuted"})
    EXPECT_THROW(known_from(line), UsageError) << line;
}

TEST_F(UsersFiles, HaveNoAbsolutePathInWhatIsPosted) {
  const std::string home = folder / "Ada L";
  write_file(home + "/venv/site-packages/torch/__init__.py", "");
  write_file(home + "/venv/site-packages/torch/fx/graph.py", "");
  write_file(home + "/work/models/net.py", "");
  write_file(home + "/other place/ops.py", "");
  const auto posted = [&](const std::string& before, const std::string& rest) {
    return with_relative_paths(before + home + rest, home + "/work");
  };
  EXPECT_EQ(posted("File \"", "/venv/site-packages/torch/fx/graph.py\", line 3"),
            "File \"torch/fx/graph.py\", line 3");
  EXPECT_EQ(posted("called at: ", "/work/models/net.py:12"), "called at: models/net.py:12");
  EXPECT_EQ(posted("", "/other place/ops.py:1 (f)"), "ops.py:1 (f)");
  EXPECT_EQ(posted("sys.path.append('", "/other place')"), "sys.path.append('.')");
  const std::string no_paths = "y = x /2/3 + a/tmp  # https://example.org/tmp/x, / or '/dev/null'";
  EXPECT_EQ(with_relative_paths(no_paths), no_paths);
}

}  // namespace
}  // namespace stridefuzz
