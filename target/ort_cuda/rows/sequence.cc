// Recurrent operators.

#include <algorithm>

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

Condition has_no_steps(const Site& site) { return site.rank() == 3 ? is_zero((*site.shape(0))[0]) : false; }
Condition has_too_many_steps(const Site& site) {
  return site.rank() == 3 ? exceeds((*site.shape(0))[0], kGridLimit) : false;
}
Condition has_no_batch(const Site& site) { return site.rank() == 3 ? is_zero((*site.shape(0))[1]) : false; }

Condition has_no_features(const Site& site) {
  return site.rank() == 3 && ((*site.shape(0))[2] == 0 || site.node.int_or("hidden_size", 1) == 0);
}

// It is stored, or the runtime folds it as it loads the model.
bool is_known_at_load(const ir::Value* value, int depth = 8) {
  if (!value || value->constant()) return true;
  if (!value->producer() || depth == 0) return false;
  return std::ranges::all_of(value->producer()->inputs(),
                             [&](const ir::Value* input) { return is_known_at_load(input, depth - 1); });
}

bool depends_on_input(const ir::Value* value, int depth = 8) {
  if (!value || value->constant() || depth == 0) return false;
  if (!value->producer()) return value->is_input();
  return std::ranges::any_of(value->producer()->inputs(),
                             [&](const ir::Value* input) { return depends_on_input(input, depth - 1); });
}

Condition only_bias_is_fed(const Site& site) {
  const ir::Node& node = site.node;
  return is_known_at_load(node.input(ir::Recurrent::kWeight)) &&
         is_known_at_load(node.input(ir::Recurrent::kRecurrenceWeight)) &&
         depends_on_input(node.input(ir::Recurrent::kBias));
}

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
  rows.push_back({"rnn-no-features", recurrent, has_no_features, "cuDNN takes no input or state of size 0",
                  "cudnnSetRNNDescriptor: CUDNN_STATUS_BAD_PARAM", "Replace the node by what its bias gives."});
  rows.push_back(
      {"rnn-fed-bias", recurrent, only_bias_is_fed,
       "The provider packs constant weights once, as it loads the model, and leaves out a bias that is not constant",
       "Wrong values", "Make the bias a constant, or the weights an input.", Constraint::Effect::WrongValues});
}

}  // namespace onnxvet::target
