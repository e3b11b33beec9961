from replicafit.cli import main

main()
