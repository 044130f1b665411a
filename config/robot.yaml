# The `robot` pipeline. docs/reference/nodes.md lists every parameter; override them with params_file:=.
# A node that takes launch arguments needs a section here: ROS then applies those last.
/**/driver:
  ros__parameters:
    source: scanner

/**/dnn:
  ros__parameters:
    model: fast
    require_mask: true

/**/servo:
  ros__parameters:
    follow_elevation: true

/**/guard:
  ros__parameters:
    source: live

/**/viewer:
  ros__parameters:
    port: 8765
