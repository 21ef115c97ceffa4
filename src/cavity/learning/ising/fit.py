from cavity.learning.networks.ising import IsingFit as IsingFit
