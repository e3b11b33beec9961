//! The members' values at some points, as linear functions of their moves.

use crate::blocked::add_product;
use crate::reduce::score::Rows;
use faer::{Mat, MatRef};

pub struct Patch {
    /// (members, points): the values before any move.
    pub start: Rows,
    /// (directions, points): the change for a unit move.
    pub loadings: Rows,
}

impl Patch {
    /// The patch of the given columns.
    pub fn select(&self, columns: impl Iterator<Item = usize> + Clone) -> Self {
        let [start, loadings] = [&self.start, &self.loadings].map(|r| r.columns(columns.clone()));
        Self { start, loadings }
    }

    /// `moves` is (directions, members).
    pub fn values(&self, moves: MatRef<f32>) -> Rows {
        let mut values = self.start.clone();
        let into = values.matrix_mut().transpose_mut();
        add_product(into, self.loadings.matrix().transpose(), moves);
        values
    }

    /// The gradient by the moves, from that by the values.
    pub fn pull_back(&self, slopes: &Rows) -> Mat<f32> {
        self.loadings.matrix() * slopes.matrix().transpose()
    }
}
