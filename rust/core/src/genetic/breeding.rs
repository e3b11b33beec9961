//! Nested mutations and probabilistic selection.

use crate::Result;
use crate::error::require;
use crate::random::Stream;
use rand::RngExt;

pub struct Breeding {
    pub mutants: usize,
    pub survivors: usize,
    pub rate: f32,
    /// The probabilities of at least one more mutation, and of two more.
    pub nested: (f64, f64),
    pub probabilistic: bool,
}

impl Breeding {
    pub(super) fn check(&self) -> Result<()> {
        require(
            (1..=self.mutants).contains(&self.survivors),
            "the survivors must be 1 to all of the mutants",
        )
    }

    /// Mutates `weights`, and sets `changed` to the index of each mutation.
    pub(super) fn mutate(
        &self,
        weights: &mut [f32],
        changed: &mut Vec<usize>,
        stream: &mut Stream,
    ) {
        let luck: f64 = stream.random();
        changed.clear();
        for _ in 0..1 + usize::from(luck < self.nested.0) + usize::from(luck < self.nested.1) {
            let index = stream.random_range(0..weights.len());
            weights[index] += self.rate * stream.random_range(-1.0..1.0_f32);
            changed.push(index);
        }
    }

    /// The survivors, the best first. The others are drawn with the weights of eq. (16).
    pub(super) fn select(&self, errors: &[f64], stream: &mut Stream) -> Vec<usize> {
        let mut left: Vec<usize> = (0..errors.len()).collect();
        left.sort_by(|&a, &b| errors[a].total_cmp(&errors[b]));
        if !self.probabilistic {
            left.truncate(self.survivors);
            return left;
        }
        let mut chosen = vec![left.remove(0)];
        let best = errors[chosen[0]];
        let mut odds: Vec<f64> = left
            .iter()
            .map(|&m| (1.0 - errors[m] / best).exp())
            .collect();
        while chosen.len() < self.survivors {
            let mut ticket = stream.random::<f64>() * odds.iter().sum::<f64>();
            let drawn = odds.iter().position(|share| {
                ticket -= share;
                ticket < 0.0
            });
            odds.remove(drawn.unwrap_or(0));
            chosen.push(left.remove(drawn.unwrap_or(0)));
        }
        chosen
    }
}
