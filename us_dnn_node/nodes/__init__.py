"""Thin rclpy nodes and the table of pipelines that start them."""
