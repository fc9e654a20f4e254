"""Other samplers, set up as an expert would. Each takes a workload and a seed to a `Run`."""
