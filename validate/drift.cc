#include "validate/drift.h"

#include <cmath>

#include "validate/walker.h"

namespace onnxvet::validate {
namespace {

constexpr int64_t kSampleSize = 8192;
// A prime, so that the sample falls on no fixed row or channel.
constexpr int64_t kStride = 1000003;
// Lower numbers stand for "masked", and each type has its own.
constexpr double kMasked = -3e4;

struct Sample {
  ir::Ints dims;
  std::vector<float> elements;
};

Sample sample_of(const ir::Tensor& tensor) {
  Sample sample{tensor.dims()};
  for (int64_t i = 0; i < std::min(tensor.count(), kSampleSize); ++i)
    sample.elements.push_back(static_cast<float>(tensor.at(i * kStride % tensor.count())));
  return sample;
}

std::unordered_map<std::string, Sample> sample_values(Side side, const runtime::Feeds& feeds) {
  std::unordered_map<std::string, Sample> samples;
  Walker walker(side, feeds_in_types_of(side.model, feeds));
  while (!walker.next_nodes().empty()) {
    for (const auto& [name, datum] : walker.step()) {
      if (datum.kind == ir::Kind::Tensor && ir::is_float(datum.tensors.front().dtype()))
        samples[name] = sample_of(datum.tensors.front());
    }
  }
  return samples;
}

double relative_error(const Sample& expected, const Sample& actual) {
  if (expected.dims != actual.dims) return INFINITY;
  double differences = 0;
  double squares = 0;
  for (size_t i = 0; i < expected.elements.size(); ++i) {
    const double wanted = expected.elements[i];
    const double got = actual.elements[i];
    if (!std::isfinite(wanted) || (wanted < kMasked && got < kMasked)) continue;
    if (!std::isfinite(got)) return INFINITY;
    differences += (got - wanted) * (got - wanted);
    squares += wanted * wanted;
  }
  return differences == 0 ? 0 : std::sqrt(differences / squares);
}

}  // namespace

std::unordered_map<std::string, double> measure_drift(const Executor& executor, const ir::Model& first,
                                                      const ir::Model& second, const runtime::Feeds& feeds) {
  const std::unordered_map<std::string, Sample> expected = sample_values({executor, first}, feeds);
  std::unordered_map<std::string, double> errors;
  for (const auto& [name, actual] : sample_values({executor, second}, feeds)) {
    if (const auto twin = expected.find(name); twin != expected.end())
      errors[name] = relative_error(twin->second, actual);
  }
  return errors;
}

}  // namespace onnxvet::validate
