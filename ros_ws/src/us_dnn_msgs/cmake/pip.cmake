# Included only by pip, whose wheel holds the messages and the whole us_dnn_node package.

# The ROS wheels put their CMake files in the prefix that holds their Python packages.
execute_process(
  COMMAND "${Python3_EXECUTABLE}" -c
    "import ament_package, pathlib; print(pathlib.Path(ament_package.__file__).parents[4], end='')"
  OUTPUT_VARIABLE ros_prefix
  COMMAND_ERROR_IS_FATAL ANY
)
list(PREPEND CMAKE_PREFIX_PATH "${ros_prefix}")
set(ENV{AMENT_PREFIX_PATH} "${ros_prefix}")
set(PYTHON_INSTALL_DIR "${SKBUILD_PLATLIB_DIR}" CACHE INTERNAL "")

get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}/../../../.." ABSOLUTE)
install(DIRECTORY "${root}/config" "${root}/launch" "${root}/models"
  DESTINATION share/us_dnn_node
  PATTERN __pycache__ EXCLUDE
)
install(FILES "${root}/package.xml" DESTINATION share/us_dnn_node)
install(FILES "${root}/resource/us_dnn_node" DESTINATION share/ament_index/resource_index/packages)
file(GLOB nodes RELATIVE "${root}/ros_ws/libexec" "${root}/ros_ws/libexec/*")
foreach(node IN LISTS nodes)
  install(PROGRAMS "${root}/ros_ws/run_node.sh" DESTINATION lib/us_dnn_node RENAME ${node})
endforeach()
