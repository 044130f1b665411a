# The `sim` pipeline. docs/reference/nodes.md lists every parameter; override them with params_file:=.
# A node that takes launch arguments needs a section here: ROS then applies those last.
/**/driver:
  ros__parameters:
    source: simulator
    scenario: static

/**/guard:
  ros__parameters:
    source: simulated
    start_armed: true
    force_sensor: true
    tool_mass_kg: 0.3
    gravity_m_s2: [0.0, 0.0, 9.81]  # The base frame is where the probe starts, pointing down.

/**/dnn:
  ros__parameters:
    model: fast
    require_mask: true

/**/viewer:
  ros__parameters:
    port: 8765

/**/sim_arm:
  ros__parameters:
    rate_hz: 60.0
