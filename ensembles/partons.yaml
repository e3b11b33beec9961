# The proton's partons at NNLO, from NNPDF4.0's deep-inelastic data.
data: proton_dis
replicas: 100
seed: 1
