# The `replay` pipeline. docs/reference/nodes.md lists every parameter; override them with params_file:=.
# A node that takes launch arguments needs a section here: ROS then applies those last.
/**/driver:
  ros__parameters:
    source: file
    loop: true
    # The launcher turns each of these off if you give your own model or max_depth_m.
    recorded_model: true
    recorded_depth: true

/**/dnn:
  ros__parameters:
    model: fast  # For a recording that names no model.
    require_mask: true

/**/viewer:
  ros__parameters:
    port: 8765
