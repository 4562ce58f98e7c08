set(THREADS_PREFER_PTHREAD_FLAG ON)  # as GTest does, so that a build without tests has the same flags
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(miniz REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX 1.24 REQUIRED)  # python/backend/libonnx.py builds it
get_target_property(ONNX_INCLUDE_DIR ONNX::onnx INTERFACE_INCLUDE_DIRECTORIES)
get_target_property(libonnx ONNX::onnx LOCATION)
cmake_path(GET libonnx PARENT_PATH ONNX_LIBRARY_DIR)
# CMake adds a linked library's folder by itself only if that lies outside the checkout, which .env does not.
list(APPEND CMAKE_INSTALL_RPATH ${ONNX_LIBRARY_DIR})
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
# Headers only: ONNX Runtime's symbols are versioned by release, so it is opened at run time and never linked.
find_path(ORT_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime/core/session onnxruntime REQUIRED)

# The environment's Python packages hold ONNX's test data, and the ONNX Runtime that is used if no other is found.
find_library(ORT_LIBRARY onnxruntime REQUIRED)
cmake_path(GET ORT_LIBRARY PARENT_PATH ENVIRONMENT_LIBRARIES)
set(ENVIRONMENT_PACKAGES ${ENVIRONMENT_LIBRARIES}/python3.11/site-packages)
