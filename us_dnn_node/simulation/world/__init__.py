"""The simulated arm, scanner and phantom that the loop rehearses on."""
