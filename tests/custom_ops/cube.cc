// A library of custom operators for ONNX Runtime, with the one operator example.Cube.
#include <onnxruntime_c_api.h>

#include <vector>

namespace {

constexpr uint32_t kApiVersion = 16;
const OrtApi* api = nullptr;

OrtStatus* compute(void* /*kernel*/, OrtKernelContext* context) {
  const OrtValue* x = nullptr;
  OrtTensorTypeAndShapeInfo* info = nullptr;
  size_t rank = 0;
  size_t count = 0;
  if (OrtStatus* failure = api->KernelContext_GetInput(context, 0, &x)) return failure;
  if (OrtStatus* failure = api->GetTensorTypeAndShape(x, &info)) return failure;
  api->ReleaseStatus(api->GetDimensionsCount(info, &rank));
  api->ReleaseStatus(api->GetTensorShapeElementCount(info, &count));
  std::vector<int64_t> dims(rank);
  api->ReleaseStatus(api->GetDimensions(info, dims.data(), rank));
  api->ReleaseTensorTypeAndShapeInfo(info);

  OrtValue* y = nullptr;
  void* from = nullptr;
  void* to = nullptr;
  if (OrtStatus* failure = api->KernelContext_GetOutput(context, 0, dims.data(), rank, &y)) return failure;
  if (OrtStatus* failure = api->GetTensorMutableData(const_cast<OrtValue*>(x), &from)) return failure;
  if (OrtStatus* failure = api->GetTensorMutableData(y, &to)) return failure;
  for (size_t i = 0; i < count; ++i) {
    const float value = static_cast<float*>(from)[i];
    static_cast<float*>(to)[i] = value * value * value;
  }
  return nullptr;
}

OrtCustomOp cube() {
  OrtCustomOp op{};
  op.version = kApiVersion;
  op.GetName = [](const OrtCustomOp*) { return "Cube"; };
  op.GetExecutionProviderType = [](const OrtCustomOp*) -> const char* { return nullptr; };
  op.GetInputTypeCount = op.GetOutputTypeCount = [](const OrtCustomOp*) -> size_t { return 1; };
  op.GetInputType = op.GetOutputType = [](const OrtCustomOp*, size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; };
  op.GetInputCharacteristic =
      op.GetOutputCharacteristic = [](const OrtCustomOp*, size_t) { return INPUT_OUTPUT_REQUIRED; };
  op.GetInputMemoryType = [](const OrtCustomOp*, size_t) { return OrtMemTypeDefault; };
  op.CreateKernelV2 = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*, void** kernel) -> OrtStatus* {
    *kernel = nullptr;
    return nullptr;
  };
  op.KernelComputeV2 = compute;
  op.KernelDestroy = [](void*) {};
  return op;
}

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  static const OrtCustomOp op = cube();
  api = base->GetApi(kApiVersion);
  OrtCustomOpDomain* domain = nullptr;
  if (OrtStatus* failure = api->CreateCustomOpDomain("example", &domain)) return failure;
  if (OrtStatus* failure = api->CustomOpDomain_Add(domain, &op)) return failure;
  return api->AddCustomOpDomain(options, domain);
}
