# In your project: add_subdirectory(THIS_FOLDER), and target_link_libraries(YOURS everspike).
cmake_minimum_required(VERSION 3.13)
project(everspike C)

add_library(everspike STATIC @SOURCES@)
target_include_directories(everspike PUBLIC . PRIVATE src)
target_compile_options(everspike PRIVATE -std=c11 -O2 -ffp-contract=off -fno-strict-aliasing @DEFINES@)
