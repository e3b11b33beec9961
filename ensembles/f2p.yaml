# The proton structure function F2, from BCDMS, NMC, SLAC and the combined HERA data.
data: proton_f2
replicas: 1000
seed: 1
