"""From a bound query to a program over leaves."""
