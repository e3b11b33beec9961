//! Keyed random numbers: a stream depends on its key and on nothing else that runs.

use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use sha2::{Digest, Sha256};

pub type Stream = ChaCha8Rng;

/// The stream of one replica for one purpose, and one error source or experiment.
pub fn stream(seed: u64, replica: u64, purpose: &str, name: &str) -> Stream {
    let key = Sha256::new()
        .chain_update(seed.to_le_bytes())
        .chain_update(replica.to_le_bytes())
        .chain_update(purpose)
        .chain_update([0])
        .chain_update(name);
    Stream::from_seed(key.finalize().into())
}

pub fn normal(stream: &mut impl Rng) -> f64 {
    stream.sample(StandardNormal)
}
