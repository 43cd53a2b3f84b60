"""Running the models on a CPU without PyTorch: their own modules, exported as graphs and compiled by OpenVINO."""
