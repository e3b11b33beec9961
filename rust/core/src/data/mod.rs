//! The errors of measurements: their covariance, and replicas drawn from them.

mod covariance;
mod low_rank;
mod metric;
mod sampling;
mod shifts;
mod triangular;

pub use covariance::{Covariance, DENSE_LIMIT};
pub use metric::Metric;
pub use sampling::{Replica, Sampler};
pub use shifts::{Lender, Shifts};

use crate::Result;
use crate::error::require;
use ndarray::Array2;
use shifts::row;

/// A covariance matrix that a user brings for some of the points.
#[derive(Clone)]
pub struct DenseBlock {
    pub points: Vec<usize>,
    pub matrix: Array2<f64>,
}

/// Absolute errors. The covariance is `diag(uncorrelated^2) + shifts shifts^T + dense`.
#[derive(Clone)]
pub struct Uncertainties {
    pub uncorrelated: Vec<f64>,
    pub shifts: Shifts,
    pub dense: Vec<DenseBlock>,
}

impl Uncertainties {
    pub fn new(
        uncorrelated: Vec<f64>,
        shifts: impl Lender + 'static,
        dense: Vec<DenseBlock>,
    ) -> Result<Self> {
        let (points, shifts) = (uncorrelated.len(), Shifts::new(shifts)?);
        require(
            points > 0 && shifts.points == points,
            "each point needs one row of shifts",
        )?;
        for block in &dense {
            let size = block.points.len();
            let fits =
                block.matrix.dim() == (size, size) && block.points.iter().all(|&p| p < points);
            require(
                size > 0 && fits,
                "a covariance matrix does not match its points",
            )?;
        }
        Ok(Self {
            uncorrelated,
            shifts,
            dense,
        })
    }

    pub fn points(&self) -> usize {
        self.uncorrelated.len()
    }

    /// The error of each point that no correlated source accounts for.
    pub fn own_errors(&self) -> Vec<f64> {
        let mut errors = self.uncorrelated.clone();
        for block in &self.dense {
            for (&point, variance) in block.points.iter().zip(block.matrix.diag()) {
                errors[point] = errors[point].hypot(variance.sqrt());
            }
        }
        errors
    }

    /// The sources that move any of these points.
    pub fn sources_of(&self, points: &[usize]) -> Vec<usize> {
        let mut used = vec![false; self.shifts.sources];
        self.shifts.read(|shifts| {
            for &point in points {
                (used.iter_mut().zip(row(shifts, point))).for_each(|(used, &s)| *used |= s != 0.0);
            }
        });
        (0..used.len()).filter(|&source| used[source]).collect()
    }

    /// The sets of points that are correlated with each other. Points that are correlated with
    /// no other make one set.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        fn root(parent: &mut [usize], mut node: usize) -> usize {
            while parent[node] != node {
                parent[node] = parent[parent[node]];
                node = parent[node];
            }
            node
        }
        // The nodes are the sources, then the dense blocks, then one for the lone points.
        let lone = self.shifts.sources + self.dense.len();
        let mut parent: Vec<usize> = (0..=lone).collect();
        let mut node_of = vec![lone; self.points()];
        let mut join = |point: usize, node: usize| {
            if node_of[point] == lone {
                node_of[point] = node;
            } else {
                let joined = root(&mut parent, node);
                parent[joined] = root(&mut parent, node_of[point]);
            }
        };
        self.shifts.read(|shifts| {
            for point in 0..shifts.nrows() {
                let (own, before) = (row(shifts, point), row(shifts, point.saturating_sub(1)));
                // The sources that a point shares with the one before it are joined already.
                let alike = |same, (a, b): (&f64, &f64)| same & ((*a == 0.0) == (*b == 0.0));
                let known = point > 0 && own.iter().zip(before).fold(true, alike);
                let used = (0..own.len()).filter(|&source| own[source] != 0.0);
                used.take(if known { 1 } else { own.len() })
                    .for_each(|source| join(point, source));
            }
        });
        for (index, block) in self.dense.iter().enumerate() {
            for &point in &block.points {
                join(point, self.shifts.sources + index);
            }
        }
        let mut groups = vec![Vec::new(); lone + 1];
        for (point, &node) in node_of.iter().enumerate() {
            groups[root(&mut parent, node)].push(point);
        }
        groups.retain(|group| !group.is_empty());
        groups
    }
}
