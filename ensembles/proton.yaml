# F2, FL and xF3 together, straight from the measured cross sections.
data: proton_cross_sections
replicas: 1000
seed: 1
