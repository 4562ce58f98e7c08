find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT EXISTS "${CUDAToolkit_NVCC_EXECUTABLE}")
  message(STATUS "No CUDA toolkit (12 or later) was found: the CUDA plug-in is left out")
  return()
endif()
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDNN_PATH
          PATHS /usr/include /usr/include/x86_64-linux-gnu PATH_SUFFIXES include)
find_path(CUBLAS_INCLUDE_DIR cublas_v2.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(NOT CUDNN_INCLUDE_DIR OR NOT CUBLAS_INCLUDE_DIR)
  message(STATUS "The headers of cuDNN 9 or cuBLAS were not found: the CUDA plug-in is left out")
  return()
endif()
message(STATUS "Building the CUDA plug-in with CUDA ${CUDAToolkit_VERSION}")

set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
set(CMAKE_CUDA_FLAGS_RELEASE "-O1 -DNDEBUG")  # for the host side, which only launches

# The kernels are compiled once, to Turing's PTX, and assembled for each of these. The driver assembles for the rest.
set(ONNXVET_GPU_CODE "sm_75,sm_80,sm_90" CACHE STRING "GPU generations that get machine code")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc *.cu)
list(FILTER sources EXCLUDE REGEX "/plugin\\.cc$")
add_library(onnxvet_cuda_runtime STATIC ${sources})
set_target_properties(onnxvet_cuda_runtime PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden)
target_compile_options(onnxvet_cuda_runtime PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr;-Xfatbin=-compress-all>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--generate-code=arch=compute_75,code=[compute_75,${ONNXVET_GPU_CODE}]>")
# cuDNN and cuBLAS are opened by soname when a model first needs them, so only their headers are used here.
target_include_directories(onnxvet_cuda_runtime SYSTEM PUBLIC ${CUDNN_INCLUDE_DIR} ${CUBLAS_INCLUDE_DIR})
target_link_libraries(onnxvet_cuda_runtime PUBLIC onnxvet_runtime CUDA::cudart_static)

add_library(onnxvet_cuda MODULE plugin.cc)
set_target_properties(onnxvet_cuda PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(onnxvet_cuda PRIVATE onnxvet_cuda_runtime)
target_link_options(onnxvet_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined LINKER:-z,nodelete)
