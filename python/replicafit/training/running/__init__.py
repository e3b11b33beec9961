"""Long runs: checkpoints, executors, and shards of one fit."""
