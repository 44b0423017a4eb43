"""How often `check` and `calibrate` fail a sampler that is known to be right."""

import logging

import zoo

logging.getLogger("zoo").setLevel(logging.ERROR)
calibrations = [zoo.calibrate("dirichlet-multinomial", replicates=20, seed=n) for n in range(300)]
print(f"calibrate: {sum(not each.calibrated for each in calibrations)} of {len(calibrations)}")
checks = [zoo.fit("overhypotheses", seed=n, cores=1).check() for n in range(200)]
print(f"check: {sum(not each.agrees for each in checks)} of {len(checks)}")
