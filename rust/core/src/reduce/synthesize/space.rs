//! Where the members start, and the directions in which they move.

use super::patch::Patch;
use crate::blocked::product;
use crate::reduce::Components;
use crate::reduce::score::Rows;
use crate::reduce::standard::Point;
use crate::{Control, Result};
use faer::{Mat, MatRef};

/// Members move along this many components more than there are members.
const SPARE: usize = 150;
/// So many further components are taken out of the start. No move could mend the chance
/// correlations that they bring.
const REMOVED: usize = 300;
/// A component with less of the variance than this is left as the replicas have it.
const LEAST_SHARE: f64 = 1e-7;

pub struct Space {
    /// (members, replicas)
    start: Mat<f64>,
    /// (directions, replicas): the change of a member's weights for a unit move.
    directions: Mat<f64>,
    /// A unit move in sigmas. Weak components get long ones, or the search would neglect them.
    pub units: Vec<f64>,
}

impl Space {
    pub fn new(samples: MatRef<f64>, subset: &[usize], control: &Control) -> Result<Self> {
        let (replicas, most) = (samples.nrows(), subset.len() + SPARE);
        let Components { vectors, shares } = Components::new(samples, most + REMOVED, control)?;
        let useful = shares.iter().take_while(|&&share| share > LEAST_SHARE);
        let useful = useful.count();
        let units: Vec<f64> = (shares.iter().take(most.min(useful)))
            .map(|share| (share / shares[0] + 1e-3).powf(-0.25))
            .collect();
        let root = (replicas as f64 - 1.0).sqrt();
        let directions = Mat::from_fn(units.len(), replicas, |k, replica| {
            vectors[(replica, k)] * units[k] / root
        });
        let weak = vectors.get(.., units.len()..useful);
        let removed = Mat::from_fn(subset.len(), weak.ncols(), |i, k| -weak[(subset[i], k)]);
        let mut start = product(removed.as_ref(), weak.transpose(), control)?;
        for (member, &replica) in subset.iter().enumerate() {
            start[(member, replica)] += 1.0;
        }
        Ok(Self {
            start,
            directions,
            units,
        })
    }

    /// The members at `points` of `samples`, from the zero and in the unit that `scale` gives.
    pub fn patch(
        &self,
        samples: MatRef<f64>,
        points: &[Point],
        scale: impl Fn(&Point) -> [f64; 2],
        control: &Control,
    ) -> Result<Patch> {
        let rows = |weights: &Mat<f64>, total: f64| {
            let values = product(weights.as_ref(), samples, control)?;
            Ok(Rows::from_fn(values.nrows(), points.len(), |row, i| {
                let [zero, unit] = scale(&points[i]);
                (values[(row, points[i].column)] - total * zero) / unit
            }))
        };
        Ok(Patch {
            start: rows(&self.start, 1.0)?,
            loadings: rows(&self.directions, 0.0)?,
        })
    }

    /// `moves` is (directions, members).
    pub fn mixing(&self, moves: MatRef<f64>, control: &Control) -> Result<Mat<f64>> {
        Ok(product(moves.transpose(), self.directions.as_ref(), control)? + &self.start)
    }
}
