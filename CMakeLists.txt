cmake_minimum_required(VERSION 3.20)
project(formerreckoning_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages}
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)
# CMake refuses to export a folder inside the sources, which NumPy's is when .venv lies here.
set(bindings ${PROJECT_NAME}__rosidl_generator_py)
get_target_property(exported_includes ${bindings} INTERFACE_INCLUDE_DIRECTORIES)
if(exported_includes)
  list(FILTER exported_includes EXCLUDE REGEX "/numpy/")
  set_property(TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${exported_includes})
endif()

# rosidl owns the Python package named after the project, so ament_python_install_package cannot
# take it. The sources are laid beside the generated module, and their top __init__.py stays empty.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME} vifit_ros reckoning_common DESTINATION ${python_dir}
  PATTERN "*.pyc" EXCLUDE PATTERN "*.nbi" EXCLUDE PATTERN "*.nbc" EXCLUDE PATTERN "msg" EXCLUDE)
# Bags are written without ROS from the definitions, which the sources reach through a link.
install(DIRECTORY msg DESTINATION ${python_dir}/vifit_ros/recordings)
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN "*.pyc" EXCLUDE)

# Ctrl-C is how a node or a player is meant to end, but it cuts a command short.
function(install_executable name module interrupted_status)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/executables/${name})
  configure_file(cmake/executable.py.in ${script} @ONLY FILE_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  foreach(destination lib/${PROJECT_NAME} ${ARGN})
    install(PROGRAMS ${script} DESTINATION ${destination})
  endforeach()
endfunction()

install_executable(odom_node formerreckoning_ros.node 0)
install_executable(odom_player formerreckoning_ros.player 0)
install_executable(vifit_node vifit_ros.node 0)
install_executable(vifit_player vifit_ros.player 0)
install_executable(frame_gate vifit_ros.gate 0)
install_executable(phone_bridge vifit_ros.phone_bridge 0)
install_executable(formerreckoning formerreckoning_ros.cli 130 bin)
install_executable(vifit vifit_ros.cli 130 bin)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  # Run from the build folder and against the installed package: in the source folder the
  # sources would hide the generated messages.
  ament_add_pytest_test(pytest test TIMEOUT 1800 WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/executables)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# Last, because ament_package() adds the links of --symlink-install.
option(COMPILE_FILTERS "Compile the filters for this machine's CPU while installing" ON)
if(COMPILE_FILTERS AND NOT CMAKE_CROSSCOMPILING)
  configure_file(cmake/compile_filters.cmake.in compile_filters.cmake @ONLY)
  install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/compile_filters.cmake)
endif()
