#include <onnxvet/error.h>
// That comes first, to show that it needs no other header.
#include <gmock/gmock.h>

namespace onnxvet::released {
namespace {

TEST(Released, ErrorIsARuntimeError) {
  EXPECT_THROW(throw Error("cause"), std::runtime_error);
  EXPECT_STREQ(Error(std::string("cause")).what(), "cause");
}

}  // namespace
}  // namespace onnxvet::released
