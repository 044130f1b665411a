#!/bin/sh
# Installed once under each node's name, for `ros2 run` and `ros2 launch`.
bin="$(dirname "$0")/../../bin"
unset _ROS_WHEELS_BOOTSTRAP_COMPLETE  # ROS wheels: set up this environment's library path.
set -- "$bin/us-dnn" node "$(basename "$0")" "$@"
# After colcon, the dependencies are in the active virtual environment, whichever Python built.
if [ -n "$VIRTUAL_ENV" ] && [ ! -x "$bin/python3" ]; then
  exec "$VIRTUAL_ENV/bin/python3" "$@"
fi
exec "$@"
