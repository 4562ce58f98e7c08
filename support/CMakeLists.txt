onnxvet_floor(support)
target_include_directories(onnxvet_support PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(onnxvet_support PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
