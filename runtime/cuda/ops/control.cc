#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

using Values = std::vector<Value>;
using Columns = std::vector<std::vector<Tensor>>;

Values values_between(const Call& call, size_t begin, size_t end) {
  Values values;
  for (size_t i = begin; i < end; ++i) values.push_back(call.value(i));
  return values;
}

void give_all(const Call& call, const Values& values) {
  for (size_t i = 0; i < values.size(); ++i) call.give(i, values[i]);
}

// Appends each result from `first` on to its column, and returns those before.
Values collect(Values results, size_t first, Columns& columns) {
  require(results.size() >= first + columns.size(), "the body has too few outputs");
  for (size_t i = 0; i < columns.size(); ++i) columns[i].push_back(results[first + i].as_tensor());
  results.resize(first);
  return results;
}

Columns columns_after(const Call& call, size_t carried) {
  return Columns(std::max(call.output_count(), carried) - carried);
}

void branch(const Call& call) {
  give_all(call, call.run_body(call.input(0).only_int() != 0 ? "then_branch" : "else_branch", {}));
}

void loop(const Call& call) {
  const int64_t trips = call.has(0) ? call.input(0).only_int() : INT64_MAX;
  Values state = values_between(call, 2, call.input_count());
  Columns columns = columns_after(call, state.size());
  state.insert(state.begin(), call.has(1) ? call.input(1) : Tensor::integer(1, DType::Bool));
  const size_t carried = state.size();
  for (int64_t trip = 0; trip < trips && state[0].as_tensor().only_int() != 0; ++trip) {
    state.insert(state.begin(), Tensor::integer(trip));
    state = collect(call.run_body("body", std::move(state)), carried, columns);
  }
  state.erase(state.begin());
  for (size_t i = 0; i < columns.size(); ++i) {
    state.emplace_back(columns[i].empty() ? call.empty_stack("body", carried + i) : stack(columns[i], 0));
  }
  give_all(call, state);
}

// Returns the final state, then the stacked outputs.
Values scan_once(const Call& call, Values state, const Values& scanned) {
  const auto setting = [&](std::string_view name, size_t index) {
    const Dims numbers = call.ints_or(name);
    return index < numbers.size() ? numbers[index] : 0;
  };
  const size_t carried = state.size();
  Columns columns = columns_after(call, carried);
  const int64_t length = scanned[0].as_tensor().dim(setting("scan_input_axes", 0));
  for (int64_t step = 0; step < length; ++step) {
    for (size_t i = 0; i < scanned.size(); ++i) {
      const int64_t axis = setting("scan_input_axes", i);
      require(scanned[i].as_tensor().dim(axis) == length, "the scanned inputs differ in length");
      const bool backward = setting(call.opset() < 9 ? "directions" : "scan_input_directions", i) != 0;
      state.emplace_back(gather(scanned[i].tensor, Tensor::integer(backward ? length - 1 - step : step), axis));
    }
    state = collect(call.run_body("body", std::move(state)), carried, columns);
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    if (setting("scan_output_directions", i) != 0) std::ranges::reverse(columns[i]);
    state.emplace_back(length == 0 ? call.empty_stack("body", carried + i)
                                   : stack(columns[i], setting("scan_output_axes", i)));
  }
  return state;
}

// In opset 8, every input and output has a leading batch axis.
Values scan_batches(const Call& call, const Values& state, const Values& scanned) {
  const int64_t batch = scanned[0].as_tensor().dim(0);
  support_only(!call.has(0) && batch > 0, "the sequence lengths of opset 8");
  const auto row_of = [](Values values, int64_t row) {
    for (Value& value : values) value = gather(value.as_tensor(), Tensor::integer(row), 0);
    return values;
  };
  Columns columns(call.output_count());
  for (int64_t row = 0; row < batch; ++row) {
    collect(scan_once(call, row_of(state, row), row_of(scanned, row)), 0, columns);
  }
  Values results;
  for (const std::vector<Tensor>& column : columns) results.emplace_back(stack(column, 0));
  return results;
}

void scan(const Call& call) {
  const size_t first = call.opset() < 9 ? 1 : 0;
  const auto scanned_count = static_cast<size_t>(call.int_or("num_scan_inputs", 0));
  require(scanned_count > 0 && scanned_count <= call.input_count(), "num_scan_inputs is out of range");
  const Values state = values_between(call, first, call.input_count() - scanned_count);
  const Values scanned = values_between(call, call.input_count() - scanned_count, call.input_count());
  give_all(call, first == 1 ? scan_batches(call, state, scanned) : scan_once(call, state, scanned));
}

void sequence_map(const Call& call) {
  const size_t length = call.value(0).as_sequence().size();
  Columns columns(call.output_count());
  for (size_t step = 0; step < length; ++step) {
    Values arguments = values_between(call, 0, call.input_count());
    for (Value& argument : arguments) {
      if (argument.kind != Value::Kind::Sequence) continue;
      require(argument.items.size() == length, "the sequences differ in length");
      argument = Value(argument.items[step]);
    }
    collect(call.run_body("body", std::move(arguments)), 0, columns);
  }
  give_all(call, Values(columns.begin(), columns.end()));
}

}  // namespace

Operators control_operators() {
  return {{"If", branch}, {"Loop", loop}, {"Scan", scan}, {"SequenceMap", sequence_map}};
}

}  // namespace onnxvet::cuda
