//! Keeps members from going negative at the points where no replica does.

use super::patch::Patch;
use super::space::Space;
use crate::blocked::product;
use crate::reduce::standard::{Point, varying_points};
use crate::{Control, Result};
use faer::{Mat, MatRef};

/// The penalty sets in at this fraction of the mean, so that its small excess does no harm.
const MARGIN: f32 = 2e-3;
/// The penalty looks at the points where some member is below this fraction of the mean,
/// the lowest first, and at no more than so many new ones in a round.
const WATCH_BELOW: f32 = 0.3;
const WATCH_MORE: usize = 1024;

pub struct Positivity<'a> {
    samples: MatRef<'a, f64>,
    points: Vec<Point>,
    /// In units of the mean.
    all: Patch,
    watched: Vec<usize>,
}

impl<'a> Positivity<'a> {
    pub fn new(samples: MatRef<'a, f64>, space: &Space, control: &Control) -> Result<Self> {
        let mut points = varying_points(samples, control)?;
        points.retain(|point| point.lowest >= 0.0);
        let all = space.patch(samples, &points, |point| [0.0, point.mean], control)?;
        Ok(Self {
            samples,
            points,
            all,
            watched: Vec::new(),
        })
    }

    /// The patch that the penalty should look at from here on, and the lowest value anywhere.
    pub fn watch(&mut self, moves: MatRef<f32>) -> (Patch, f32) {
        let values = self.all.values(moves);
        let mut lowest: Vec<_> = (0..self.points.len()).map(|i| (f32::MAX, i)).collect();
        for member in 0..values.count() {
            for ((low, _), &value) in lowest.iter_mut().zip(values.row(member)) {
                *low = low.min(value);
            }
        }
        lowest.sort_by(|a, b| a.0.total_cmp(&b.0));
        let near = lowest.iter().take_while(|(low, _)| *low < WATCH_BELOW);
        let new = near.map(|&(_, i)| i);
        let new = new.filter(|i| self.watched.binary_search(i).is_err());
        self.watched
            .extend(new.take(WATCH_MORE).collect::<Vec<_>>());
        self.watched.sort_unstable();
        let overall = lowest.first().map_or(1.0, |&(low, _)| low);
        (self.all.select(self.watched.iter().copied()), overall)
    }

    /// Draws all members towards the mean, by just enough that none is negative. The penalty
    /// leaves little to do, but only this makes it certain.
    pub fn enforce(&self, mixing: &mut Mat<f64>, control: &Control) -> Result<()> {
        let values = product(mixing.as_ref(), self.samples, control)?;
        let deepest = self.points.iter().flat_map(|point| {
            let column = values.col_as_slice(point.column).iter();
            column.map(|value| 1.0 - value / point.mean)
        });
        // The last factor outweighs the rounding of whoever applies the matrix.
        let keep = (deepest.fold(0.0, f64::max) * (1.0 + 1e-9))
            .max(1.0)
            .recip();
        let (members, replicas) = mixing.shape();
        *mixing = Mat::from_fn(members, replicas, |i, j| {
            keep * mixing[(i, j)] + (1.0 - keep) / replicas as f64
        });
        Ok(())
    }
}

/// The penalty on the values of a watched patch, and its gradient by the moves.
pub fn penalty(patch: &Patch, moves: MatRef<f32>, weight: f64) -> (f64, Mat<f32>) {
    let mut values = patch.values(moves);
    let mut sum = 0.0;
    for member in 0..values.count() {
        for value in values.row_mut(member) {
            let shortfall = (*value - MARGIN).min(0.0);
            if shortfall < 0.0 {
                sum += f64::from(shortfall * shortfall);
            }
            *value = 2.0 * weight as f32 * shortfall;
        }
    }
    (weight * sum, patch.pull_back(&values))
}
