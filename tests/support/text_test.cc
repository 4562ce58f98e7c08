#include "support/text.h"

#include <gtest/gtest.h>

namespace onnxvet {
namespace {

TEST(Text, PrintableKeepsLettersAndEscapesControls) {
  EXPECT_EQ(printable("caf\xC3\xA9 \xE6\xA8\xA1"), "caf\xC3\xA9 \xE6\xA8\xA1");
  EXPECT_EQ(printable("a\x1B[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xC2\x9B"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xFF\xE2\x82"), "\\xff\\xe2\\x82");
}

TEST(Text, Globs) {
  EXPECT_TRUE(glob_matches("fuse-*/add*", "fuse-conv/add-activation"));
  EXPECT_TRUE(glob_matches("*", ""));
  EXPECT_TRUE(glob_matches("a?c", "abc"));
  EXPECT_FALSE(glob_matches("a*b", "abc"));
  EXPECT_FALSE(glob_matches("", "a"));
}

TEST(Text, SuggestsOnlyWhatIsClose) {
  const std::vector<std::string> names = {"fuse-conv/pad", "clean/identity"};
  EXPECT_EQ(closest("fuse_conv/pad", names), "fuse-conv/pad");
  EXPECT_EQ(closest("identity", names), "clean/identity");
  EXPECT_EQ(closest("banana", names), std::nullopt);
}

TEST(Text, Sizes) {
  EXPECT_EQ(size_text(999), "999 B");
  EXPECT_EQ(size_text(999'990), "1.0 MB");
  EXPECT_EQ(size_text(6'200'000'000), "6.2 GB");
}

}  // namespace
}  // namespace onnxvet
