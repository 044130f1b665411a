"""`python -m us_dnn_node` is `us-dnn`."""

from us_dnn_node.cli.app import main

if __name__ == "__main__":
    main()
