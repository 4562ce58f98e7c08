cmake_minimum_required(VERSION 3.20)
project(optimize_model LANGUAGES CXX)

find_package(onnxvet 0.1 REQUIRED)

add_executable(optimize_model main.cc)
target_link_libraries(optimize_model PRIVATE onnxvet::onnxvet)
