# The same data as f2p, trained as in hep-ph/0501067 at the paper's full length.
data: proton_f2
replicas: 128
seed: 1
method: genetic
