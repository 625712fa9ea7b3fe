cmake_minimum_required(VERSION 3.18)
project(warplens LANGUAGES CXX)

option(WARPLENS_STRICT "Treat warnings as errors" OFF)
set(WARPLENS_SANITIZER "" CACHE STRING "thread or address, for the collector")

# The headers come from NVIDIA's wheels, so building needs no CUDA toolkit.
if(NOT NVIDIA_HEADERS)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import importlib.metadata as m; print(m.distribution('nvidia-cuda-crt').locate_file('nvidia/cu13/include'))"
    OUTPUT_VARIABLE NVIDIA_HEADERS OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
# nlohmann-json's wheel is installed beside them.
get_filename_component(JSON_HEADERS ${NVIDIA_HEADERS}/../../../nlohmann_json/include ABSOLUTE)
find_package(Threads REQUIRED)

add_library(build_options INTERFACE)
target_compile_features(build_options INTERFACE cxx_std_17)
target_include_directories(build_options SYSTEM INTERFACE ${NVIDIA_HEADERS} ${JSON_HEADERS})
target_compile_options(build_options INTERFACE -Wall -Wextra $<$<BOOL:${WARPLENS_STRICT}>:-Werror>)
target_link_libraries(build_options INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

include_directories(collector)
file(GLOB_RECURSE COLLECTOR_SOURCES CONFIGURE_DEPENDS collector/*.cpp)
list(FILTER COLLECTOR_SOURCES EXCLUDE REGEX /collector/sampler/)
add_library(warplens_collector MODULE ${COLLECTOR_SOURCES})
set_target_properties(warplens_collector PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(warplens_collector PRIVATE build_options)
target_link_options(warplens_collector PRIVATE -Wl,-z,nodelete -Wl,--no-undefined
                    -Wl,--version-script=${CMAKE_SOURCE_DIR}/collector/exports.map)
if(WARPLENS_SANITIZER)
  target_compile_options(warplens_collector PRIVATE -fsanitize=${WARPLENS_SANITIZER} -g1 -O1)
  target_link_options(warplens_collector PRIVATE -fsanitize=${WARPLENS_SANITIZER})
else()
  # The program may bring an older libstdc++, and must never see ours.
  target_link_options(warplens_collector PRIVATE -static-libstdc++)
endif()

file(GLOB SAMPLER_SOURCES CONFIGURE_DEPENDS collector/sampler/*.cpp)
add_executable(warplens-sampler ${SAMPLER_SOURCES} collector/cuda/api.cpp collector/base/support.cpp
               collector/base/zero_pages.cpp collector/io/json.cpp)
target_link_libraries(warplens-sampler PRIVATE build_options)
target_link_options(warplens-sampler PRIVATE -static-libstdc++)
install(TARGETS warplens_collector warplens-sampler DESTINATION warplens/record)

if(WARPLENS_STRICT)
  add_subdirectory(tests/fake)
endif()
