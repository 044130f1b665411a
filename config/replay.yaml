# The `replay` pipeline. docs/nodes.md lists every parameter; override them with params_file:=.
/**/driver:
  ros__parameters:
    source: file
    loop: true
