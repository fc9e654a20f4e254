find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

Python_add_library(_processor MODULE WITH_SOABI processor.cpp)
install(TARGETS _processor LIBRARY DESTINATION hastings)
if(HASTINGS_COMMON)
  install(IMPORTED_RUNTIME_ARTIFACTS hastings_common LIBRARY DESTINATION hastings)
else()
  install(TARGETS hastings_common LIBRARY DESTINATION hastings)
endif()

# One shared object for each instruction set, each built as one unit so that the headers are
# parsed once.
file(GLOB families CONFIGURE_DEPENDS bind_*.cpp)
foreach(set IN LISTS sets)
  set(module _core_${set})
  pybind11_add_module(${module} NO_EXTRAS module.cpp ${families})
  target_link_libraries(${module} PRIVATE hastings)
  target_compile_options(${module} PRIVATE ${flags_${set}})
  target_compile_definitions(${module} PRIVATE HASTINGS_MODULE=${module})
  set_target_properties(${module} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                        INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
  install(TARGETS ${module} LIBRARY DESTINATION hastings)
endforeach()
