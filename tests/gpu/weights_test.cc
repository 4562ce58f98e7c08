#include "runtime/cuda/engine/weights.h"

#include <gtest/gtest.h>

#include "ir/tensor.h"

namespace onnxvet::cuda {
namespace {

ir::Tensor ones_around(float middle) {
  std::vector<float> values(1000, 1);
  values[500] = middle;
  return ir::Tensor::from_floats({1000}, values);
}

bool share_memory(const Tensor& a, const Tensor& b) { return a.address(Place::Host) == b.address(Place::Host); }

TEST(Weights, EqualBytesAtTwoAddressesAreOneTensor) {
  Weights weights;
  const Tensor first = weights.find(ones_around(2));
  const Tensor second = weights.find(ones_around(2).reshaped({10, 100}));
  EXPECT_TRUE(share_memory(first, second));
  EXPECT_EQ(second.dims(), (Dims{10, 100}));
}

TEST(Weights, ThoseThatDifferInOneElementOrInTypeStayApart) {
  Weights weights;
  for (int middle = 0; middle < 10; ++middle) {
    EXPECT_EQ(weights.find(ones_around(static_cast<float>(middle))).to_host().at(500), middle);
  }
  EXPECT_EQ(weights.find(ir::Tensor(DType::Int32, {1000}, ones_around(0).bytes())).dtype(), DType::Int32);
}

TEST(Weights, OnlyThoseInUseAreKept) {
  Weights weights;
  const ir::Tensor unused = ones_around(3);
  const Tensor used = weights.find(ones_around(2));
  weights.find(unused);
  weights.drop_unused();
  EXPECT_TRUE(share_memory(used, weights.find(ones_around(2))));
  EXPECT_NE(weights.find(ones_around(3)).address(Place::Host), unused.bytes().data());
}

}  // namespace
}  // namespace onnxvet::cuda
