"""The servo's behaviours, one to a file. `Servo.tasks` lists those that are added up."""
