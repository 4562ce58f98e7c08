// Recurrent operators.

#include "ir/ops/traits.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

Condition has_no_steps(const Site& site) { return site.rank() == 3 ? is_zero((*site.shape(0))[0]) : false; }
Condition has_too_many_steps(const Site& site) {
  return site.rank() == 3 ? exceeds((*site.shape(0))[0], kGridLimit) : false;
}
Condition has_no_batch(const Site& site) { return site.rank() == 3 ? is_zero((*site.shape(0))[1]) : false; }

}  // namespace

void add_sequence_rows(Rows& rows) {
  const std::string recurrent = ir::operators_with(ir::Trait::Recurrent);
  rows.push_back({"rnn-no-steps", recurrent, has_no_steps, "cuDNN takes no sequence of length 0",
                  "cudnnSetRNNDataDescriptor: CUDNN_STATUS_BAD_PARAM", "Skip the node when the sequence is empty."});
  rows.push_back({"rnn-steps", recurrent, has_too_many_steps, "cuDNN takes at most 65535 steps",
                  "cudnnSetRNNDataDescriptor: CUDNN_STATUS_NOT_SUPPORTED",
                  "Feed the sequence in pieces, and carry the hidden state over."});
  rows.push_back({"rnn-no-batch", recurrent, has_no_batch, "The provider takes no batch of 0", "alloc failed",
                  "Skip the node when the batch is empty."});
}

}  // namespace onnxvet::target
