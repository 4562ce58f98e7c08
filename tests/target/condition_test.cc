#include "target/condition.h"

#include <gtest/gtest.h>

#include "ir/symbolic/symbols.h"

namespace onnxvet::target {
namespace {

ir::Dim axis(const char* name, uint64_t serial) {
  return ir::make_symbol({.source = ir::Symbol::Source::InputAxis, .name = name, .serial = serial}, {0, INT64_MAX});
}

TEST(Condition, SaysEachThingOnce) {
  const ir::Dim n = axis("N", 1);
  const ir::Dim max_n = axis("max_N", 2);
  EXPECT_EQ((is_zero(max_n) | is_zero(n) | is_zero(max_n)).words(), "max_N = 0 or N = 0");
  EXPECT_EQ(((is_zero(n) | is_one(n)) & exceeds(max_n, 8)).words(), "(N = 0 or N = 1) and max_N > 8");
}

TEST(Condition, SpellsOutNoFormulaThatNobodyCanRead) {
  const ir::Dim n = axis("N", 1);
  const ir::Dim overflown = n * INT64_MAX * INT64_MAX;
  ASSERT_TRUE(ir::is_opaque(overflown));
  const ir::Dim lengthy =
      axis("encoder_sequence_length_of_the_first_pass", 2) * axis("decoder_sequence_length_of_the_second_pass", 3);
  EXPECT_EQ((is_zero(overflown) | is_zero(n) | is_zero(lengthy)).words(), "a computed size is 0 or N = 0");
  EXPECT_NE(is_zero(overflown), is_zero(lengthy));
}

TEST(Condition, KnowsASizeByItselfAndNotByItsName) {
  const ir::Dim n = axis("N", 1);
  const ir::Dim namesake = axis("N", 2);
  EXPECT_TRUE(is_zero(n).means_zero(n));
  EXPECT_FALSE(is_zero(n).means_zero(namesake));
  EXPECT_FALSE((is_zero(n) | is_zero(namesake)).means_zero(n));
  EXPECT_FALSE(is_one(n).means_zero(n));
}

}  // namespace
}  // namespace onnxvet::target
