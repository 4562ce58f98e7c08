#include <cmath>

#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/order.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

// A team takes the boxes of one image and class, best first. Each box that is kept strikes out later ones.
struct Suppression {
  struct Interval {
    float low, high;
  };

  ONNXVET_ANYWHERE Interval side(const float* box, int axis) const {
    if (centered) return {box[axis] - (box[axis + 2] / 2), box[axis] + (box[axis + 2] / 2)};
    return {fminf(box[axis], box[axis + 2]), fmaxf(box[axis], box[axis + 2])};
  }

  ONNXVET_ANYWHERE bool overlaps(const float* a, const float* b) const {
    float a_area = 1;
    float b_area = 1;
    float shared = 1;
    for (int axis = 0; axis < 2; ++axis) {
      const Interval of_a = side(a, axis);
      const Interval of_b = side(b, axis);
      a_area *= of_a.high - of_a.low;
      b_area *= of_b.high - of_b.low;
      shared *= fmaxf(fminf(of_a.high, of_b.high) - fmaxf(of_a.low, of_b.low), 0);
    }
    return shared > 0 && shared / (a_area + b_area - shared) > overlap_limit;
  }

  ONNXVET_ANYWHERE void operator()(int64_t row, Team team) const {
    const float* image_boxes = boxes + (row / classes * count * 4);
    const int64_t* ranked = order + (row * count);
    uint8_t* alive = kept + (row * count);
    for (int64_t i = team.lane; i < count; i += team.size) {
      alive[i] = !has_score_limit || scores[(row * count) + ranked[i]] > score_limit;
    }
    team.sync();
    int64_t taken = 0;
    for (int64_t best = 0; best < count; ++best) {
      if (!alive[best]) continue;
      const bool is_full = ++taken == most;
      for (int64_t i = best + 1 + team.lane; i < count; i += team.size) {
        if (alive[i] && (is_full || overlaps(image_boxes + (ranked[best] * 4), image_boxes + (ranked[i] * 4)))) {
          alive[i] = 0;
        }
      }
      team.sync();
    }
  }

  const float* boxes;
  const float* scores;
  const int64_t* order;
  uint8_t* kept;
  int64_t classes, count, most;
  float overlap_limit, score_limit;
  bool has_score_limit, centered;
};

void non_max_suppression(const Call& call) {
  const Tensor& boxes = call.input(0);
  const Tensor& scores = call.input(1);
  require(boxes.dtype() == DType::Float32 && scores.dtype() == DType::Float32, "the boxes and scores must be float");
  require(scores.rank() == 3 && boxes.dims() == Dims{scores.dim(0), scores.dim(2), 4},
          "the boxes do not fit the scores");
  const int64_t most = call.has(2) ? call.input(2).only_int() : 0;
  if (most <= 0 || scores.count() == 0) return call.give(Tensor(DType::Int64, {0, 3}));
  const auto limit = [&](size_t index) {
    return call.has(index) ? static_cast<float>(call.input(index).only_double()) : 0;
  };
  const int64_t count = scores.dim(2);
  const Tensor order = argsort(scores, Direction::Descending).reshaped({scores.count()});
  const Tensor kept(DType::Bool, scores.dims());
  for_each_row(Place::Varying, scores.count() / count, count,
               Suppression{boxes.data<float>(), scores.data<float>(), order.data<int64_t>(), kept.data<uint8_t>(),
                           scores.dim(1), count, most, limit(3), limit(4), call.has(4), call.flag("center_point_box")});
  const Tensor positions = nonzero_positions(kept);
  const Tensor rows = apply(Op::Div, positions, Tensor::integer(count));
  const Tensor classes = Tensor::integer(scores.dim(1));
  call.give(stack({apply(Op::Div, rows, classes), apply(Op::Mod, rows, classes), gather(order, positions, 0)}, 1));
}

}  // namespace

Operators detection_operators() { return {{"NonMaxSuppression", non_max_suppression}}; }

}  // namespace onnxvet::cuda
