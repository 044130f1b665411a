# The us_dnn_node package is the repository's root, one level up.
build: &both_packages
  base-paths: [src, ..]
graph: *both_packages
info: *both_packages
list: *both_packages
test: *both_packages
