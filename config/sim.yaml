# The `sim` pipeline. docs/nodes.md lists every parameter; override them with params_file:=.
/**/driver:
  ros__parameters:
    source: simulator
    scenario: static

/**/guard:
  ros__parameters:
    source: simulated
    start_armed: true
