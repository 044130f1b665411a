cmake_minimum_required(VERSION 3.20)
project(us_dnn_msgs)

if(SKBUILD)
  include(cmake/pip.cmake)
endif()

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(service_msgs QUIET)  # Humble has none. Found here so that it is repaired too.
find_package(std_msgs REQUIRED)
include(cmake/repair_ros_wheels.cmake)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/ChannelFrame.msg
  msg/ImageInfo.msg
  msg/PlaybackStatus.msg
  msg/Region.msg
  msg/ServoStatus.msg
  msg/Target.msg
  msg/TargetArray.msg
  msg/Wave.msg
  srv/Seek.srv
  srv/SelectTarget.srv
  DEPENDENCIES geometry_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
