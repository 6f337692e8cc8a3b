# The module weir._native. It lands in python/weir of the build folder, beside links to the
# package's own files, so that folder can be imported from.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(weir_python NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS
  native/arrow.cc
  native/event_time.cc
  native/formats.cc
  native/function.cc
  native/graph.cc
  native/input.cc
  native/key_columns.cc
  native/module.cc
  native/program.cc
  native/row_writer.cc
  native/rows.cc
  native/shared_schemas.cc
  native/sinks.cc
  native/sql/aggregation.cc
  native/sql/bindings.cc
  native/sql/first_rows.cc
  native/sql/joins.cc
  native/sql/keeper.cc
  native/sql/ranks.cc
  native/sql/statements.cc
  native/sql/stored_rows.cc
  native/sql/totals.cc
  native/sql/window_rows.cc
  native/state.cc
  native/test_kit.cc
  native/two_phase.cc)
set(package ${CMAKE_CURRENT_BINARY_DIR}/weir)
set_target_properties(weir_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
  UNITY_BUILD_BATCH_SIZE 7)
target_include_directories(weir_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weir_python PRIVATE weir::formats weir::postgres weir::testing weir_columns weir_common)
# Other modules in the process have their own Abseil, Protobuf and librdkafka.
target_link_options(weir_python PRIVATE -Wl,--exclude-libs,ALL -Wl,--as-needed)
weir_warnings(weir_python)
install(TARGETS weir_python DESTINATION weir COMPONENT python EXCLUDE_FROM_ALL)

file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weir weir/*.*)
foreach(source IN LISTS sources ITEMS _sql _tables)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weir/${source} ${package}/${source} SYMBOLIC)
endforeach()
