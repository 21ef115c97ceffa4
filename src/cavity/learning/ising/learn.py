from cavity.learning.networks.learn import learn_ising as learn_ising
