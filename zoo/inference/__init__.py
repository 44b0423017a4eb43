"""Running NUTS or a Gibbs kernel through `pm.sample`. Importing its modules imports PyMC."""
