//! The errors of measurements: their covariance, and replicas drawn from them.

mod covariance;
mod metric;
mod sampling;
mod triangular;

pub use covariance::{Covariance, DENSE_LIMIT};
pub use metric::Metric;
pub use sampling::{Replica, Sampler};

use crate::Result;
use crate::error::require;
use ndarray::Array2;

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
    /// (points, correlated sources)
    pub shifts: Array2<f64>,
    pub dense: Vec<DenseBlock>,
}

impl Uncertainties {
    pub fn new(
        uncorrelated: Vec<f64>,
        shifts: Array2<f64>,
        dense: Vec<DenseBlock>,
    ) -> Result<Self> {
        let points = uncorrelated.len();
        require(
            points > 0 && shifts.nrows() == points,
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
        let lone = self.shifts.ncols() + self.dense.len();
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
        for ((point, source), _) in self.shifts.indexed_iter().filter(|(_, s)| **s != 0.0) {
            join(point, source);
        }
        for (index, block) in self.dense.iter().enumerate() {
            for &point in &block.points {
                join(point, self.shifts.ncols() + index);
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
