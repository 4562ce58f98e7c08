#include "runtime/ort/values.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "support/text.h"

namespace onnxvet::runtime::ort {
namespace {

Owned<OrtValue> own(const Library& ort, OrtValue* value) { return {value, ort->ReleaseValue}; }

// The C API numbers types as ONNX does up to Float4E2M1, and goes on with these.
constexpr int kFirstOwnNumber = 24;
constexpr std::array kTypesWithOwnNumbers = {ir::DType::UInt2, ir::DType::Int2, ir::DType::Float8E8M0};

[[noreturn]] void refuse_type(const std::string& type) {
  throw BackendError({Failure::Kind::Unsupported, text("tensors of type {} cannot pass ONNX Runtime's C API", type)});
}

ONNXTensorElementDataType element_type_of(const Library& ort, const ir::Tensor& tensor) {
  const auto number = static_cast<int>(tensor.dtype());
  if (number < kFirstOwnNumber) return static_cast<ONNXTensorElementDataType>(number);
  const auto place = std::ranges::find(kTypesWithOwnNumbers, tensor.dtype()) - kTypesWithOwnNumbers.begin();
  if (place == std::ssize(kTypesWithOwnNumbers)) refuse_type(std::string(ir::name_of(tensor.dtype())));
  // Before 1.31 it gives its own numbers, but takes ONNX's.
  const bool takes_own = strverscmp(ort.version().c_str(), "1.31") >= 0;
  return static_cast<ONNXTensorElementDataType>(takes_own ? kFirstOwnNumber + place : number);
}

ir::DType dtype_of(int number) {
  if (number < kFirstOwnNumber) return static_cast<ir::DType>(number);
  if (number - kFirstOwnNumber >= std::ssize(kTypesWithOwnNumbers)) refuse_type(std::to_string(number));
  return kTypesWithOwnNumbers.at(number - kFirstOwnNumber);
}

Owned<OrtValue> allocate(const Library& ort, const ir::Tensor& like) {
  OrtValue* value = nullptr;
  ort.check(ort->CreateTensorAsOrtValue(ort.allocator(), like.dims().data(), like.dims().size(),
                                        element_type_of(ort, like), &value));
  return own(ort, value);
}

Owned<OrtValue> to_string_value(const Library& ort, const ir::Tensor& tensor) {
  Owned<OrtValue> value = allocate(ort, tensor);
  std::vector<const char*> strings;
  for (const std::string& string : tensor.strings()) strings.push_back(string.c_str());
  ort.check(ort->FillStringTensor(value.get(), strings.data(), strings.size()));
  return value;
}

std::vector<std::string> read_strings(const Library& ort, const OrtValue* value, size_t count) {
  std::vector<std::string> strings(count);
  for (size_t i = 0; i < count; ++i) {
    size_t length = 0;
    ort.check(ort->GetStringTensorElementLength(value, i, &length));
    strings[i].resize(length);
    ort.check(ort->GetStringTensorElement(value, length, i, strings[i].data()));
  }
  return strings;
}

ir::Tensor read_tensor(const Library& ort, Owned<OrtValue> value, const std::shared_ptr<const void>& inputs) {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  ort.check(ort->GetTensorTypeAndShape(value.get(), &info));
  const Owned<OrtTensorTypeAndShapeInfo> owned(info, ort->ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType element_type{};
  size_t rank = 0;
  ort.check(ort->GetTensorElementType(info, &element_type));
  ort.check(ort->GetDimensionsCount(info, &rank));
  ir::Ints dims(rank);
  ort.check(ort->GetDimensions(info, dims.data(), rank));

  const ir::DType dtype = dtype_of(element_type);
  const auto count = static_cast<size_t>(ir::element_count(dims).value_or(0));
  if (dtype == ir::DType::String) return {std::move(dims), read_strings(ort, value.get(), count)};
  void* data = nullptr;
  ort.check(ort->GetTensorMutableData(value.get(), &data));
  auto owner = std::make_shared<std::pair<Owned<OrtValue>, std::shared_ptr<const void>>>(std::move(value), inputs);
  return {dtype, std::move(dims), Bytes(std::move(owner), data, ((count * ir::bits_of(dtype)) + 7) / 8)};
}

}  // namespace

Owned<OrtValue> to_value(const Library& ort, const ir::Tensor& tensor) {
  if (tensor.dtype() == ir::DType::String) return to_string_value(ort, tensor);
  if (tensor.count() == 0) return allocate(ort, tensor);
  return value_at(ort, ort.host_memory(), const_cast<std::byte*>(tensor.bytes().data()), tensor);
}

Owned<OrtValue> value_at(const Library& ort, const OrtMemoryInfo* memory, void* address, const ir::Tensor& like) {
  OrtValue* value = nullptr;
  ort.check(ort->CreateTensorWithDataAsOrtValue(memory, address, like.bytes().size(), like.dims().data(),
                                                like.dims().size(), element_type_of(ort, like), &value));
  return own(ort, value);
}

Owned<OrtMemoryInfo> gpu_memory_info(const Library& ort) {
  OrtMemoryInfo* gpu = nullptr;
  ort.check(ort->CreateMemoryInfo("Cuda", OrtDeviceAllocator, 0, OrtMemTypeDefault, &gpu));
  return {gpu, ort->ReleaseMemoryInfo};
}

Owned<OrtIoBinding> make_binding(const Library& ort, OrtSession* session) {
  OrtIoBinding* binding = nullptr;
  ort.check(ort->CreateIoBinding(session, &binding));
  return {binding, ort->ReleaseIoBinding};
}

Owned<OrtValue> to_value(const Library& ort, const Datum& datum) {
  if (datum.kind != ir::Kind::Sequence) {
    return datum.tensors.empty() ? own(ort, nullptr) : to_value(ort, datum.tensors.front());
  }
  if (datum.tensors.empty()) {
    throw BackendError({Failure::Kind::Unsupported, "ONNX Runtime's C API cannot take an empty sequence"});
  }
  std::vector<Owned<OrtValue>> members;
  std::vector<const OrtValue*> pointers;
  for (const ir::Tensor& tensor : datum.tensors) pointers.push_back(members.emplace_back(to_value(ort, tensor)).get());
  OrtValue* sequence = nullptr;
  ort.check(ort->CreateValue(pointers.data(), pointers.size(), ONNX_TYPE_SEQUENCE, &sequence));
  return own(ort, sequence);
}

Datum from_value(const Library& ort, Owned<OrtValue> value, const std::shared_ptr<const void>& inputs) {
  int present = 0;
  if (value) ort.check(ort->HasValue(value.get(), &present));
  if (!present) return {ir::Kind::Optional, {}};
  ONNXType type{};
  ort.check(ort->GetValueType(value.get(), &type));
  if (type == ONNX_TYPE_TENSOR) return {ir::Kind::Tensor, {read_tensor(ort, std::move(value), inputs)}};
  if (type != ONNX_TYPE_SEQUENCE && type != ONNX_TYPE_MAP) {
    throw BackendError({Failure::Kind::Unsupported, "an output is sparse or opaque"});
  }
  size_t count = 0;
  ort.check(ort->GetValueCount(value.get(), &count));
  Datum datum{ir::Kind::Sequence, {}};
  for (size_t i = 0; i < count; ++i) {
    OrtValue* member = nullptr;
    ort.check(ort->GetValue(value.get(), static_cast<int>(i), ort.allocator(), &member));
    for (ir::Tensor& tensor : from_value(ort, own(ort, member), inputs).tensors) {
      datum.tensors.push_back(std::move(tensor));
    }
  }
  return datum;
}

}  // namespace onnxvet::runtime::ort
