#include "support/bytes.h"

#include <gtest/gtest.h>

#include "onnxvet/error.h"

namespace onnxvet {
namespace {

TEST(Bytes, ASliceOutlivesItsSourceAndStaysInside) {
  const Bytes middle = Bytes::from_string("abcdef").slice(2, 3);
  EXPECT_EQ(middle.view(), "cde");
  EXPECT_THROW(middle.slice(2, 2), Error);
  EXPECT_THROW(middle.slice(1, SIZE_MAX), Error);
}

TEST(Buffer, PastTheBudgetItLivesInAFile) {
  constexpr size_t kSize = size_t{150} << 20;
  Bytes first = Buffer(kSize).freeze();
  Buffer second(kSize);
  second.data()[kSize - 1] = std::byte{7};
  const Bytes spilled = std::move(second).freeze();
  EXPECT_FALSE(first.file());
  EXPECT_TRUE(spilled.file());
  EXPECT_EQ(spilled.data()[kSize - 1], std::byte{7});
  first = {};
  EXPECT_FALSE(Buffer(kSize).freeze().file());
}

}  // namespace
}  // namespace onnxvet
