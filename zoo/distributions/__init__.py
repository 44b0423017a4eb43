"""PyMC distributions for declarations. Importing one of these modules imports PyMC."""
