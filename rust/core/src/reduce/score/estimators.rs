//! What is compared at each point: four moments and the fractions in six bins.

use crate::simd::Wide;
use faer::{MatMut, MatRef};
use pulp::Simd;

pub const MOMENTS: usize = 4;
/// The bins' edges, in sigmas from the mean.
pub const EDGES: [f64; 5] = [-2.0, -1.0, 0.0, 1.0, 2.0];
pub const ESTIMATORS: usize = MOMENTS + EDGES.len() + 1;
/// Members that are all equal at a point get this variance there, so that nothing divides by zero.
const LEAST_VARIANCE: f64 = 1e-5;

/// A run of consecutive points.
pub type Run<S> = Wide<S, f32, 1>;

/// Rows of single-precision numbers, padded with zeros to a whole number of the widest runs.
#[derive(Clone)]
pub struct Rows {
    values: Vec<f32>,
    pub width: usize,
}

impl Rows {
    pub fn zeros(count: usize, points: usize) -> Self {
        let width = points.max(1).next_multiple_of(16);
        let values = vec![0.0; count * width];
        Self { values, width }
    }

    pub fn from_fn(count: usize, points: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        let mut rows = Self::zeros(count, points);
        for row in 0..count {
            for (point, slot) in rows.row_mut(row)[..points].iter_mut().enumerate() {
                *slot = value(row, point) as f32;
            }
        }
        rows
    }

    pub fn columns(&self, columns: impl Iterator<Item = usize>) -> Self {
        let columns: Vec<_> = columns.collect();
        Self::from_fn(self.count(), columns.len(), |row, i| {
            self.row(row)[columns[i]].into()
        })
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.values.len() / self.width
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * self.width..][..self.width]
    }

    pub fn matrix(&self) -> MatRef<'_, f32> {
        MatRef::from_row_major_slice(&self.values, self.count(), self.width)
    }

    pub fn matrix_mut(&mut self) -> MatMut<'_, f32> {
        let count = self.count();
        MatMut::from_row_major_slice_mut(&mut self.values, count, self.width)
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, row: usize, point: usize) -> Run<S> {
        let mut run = Run::zero(simd);
        let values = &self.values[row * self.width + point..][..Run::<S>::LANES];
        run.lanes_mut().copy_from_slice(values);
        run
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, row: usize, point: usize, run: Run<S>) {
        self.values[row * self.width + point..][..Run::<S>::LANES].copy_from_slice(run.lanes());
    }

    /// The first point of each run.
    #[inline(always)]
    pub fn runs<S: Simd>(&self) -> impl Iterator<Item = usize> + use<S> {
        (0..self.width).step_by(Run::<S>::LANES)
    }
}

#[inline(always)]
pub fn powers<S: Simd>(z: Run<S>) -> [Run<S>; MOMENTS] {
    let square = z * z;
    [z, square, square * z, square * square]
}

#[inline(always)]
pub fn power_sums<S: Simd>(
    simd: S,
    rows: &Rows,
    members: &[usize],
    point: usize,
) -> [Run<S>; MOMENTS] {
    let mut sums = [Run::zero(simd); MOMENTS];
    for &member in members {
        let powers = powers(rows.load(simd, member, point));
        for k in 0..MOMENTS {
            sums[k] = sums[k] + powers[k];
        }
    }
    sums
}

/// The mean, sigma, skewness and kurtosis of `count` members, from the sums of their powers.
#[inline(always)]
pub fn moments<S: Simd>(sums: [Run<S>; MOMENTS], count: f64) -> [Run<S>; MOMENTS] {
    let share = sums[0].constant(count.recip());
    let (mean, raw2, raw3) = (sums[0] * share, sums[1] * share, sums[2] * share);
    let square = mean * mean;
    let second = raw2 - square;
    let third = raw3 - mean * second.scale_add(3.0, square);
    let fourth =
        sums[3] * share - mean * third.scale_add(4.0, mean * second.scale_add(6.0, square));
    let variance = second * mean.constant(count / (count - 1.0));
    let variance = variance.max(mean.constant(LEAST_VARIANCE));
    let mut sigma = variance;
    for lane in sigma.lanes_mut() {
        *lane = lane.sqrt();
    }
    let inverse = mean.constant(1.0) / (variance * variance);
    [mean, sigma, third * sigma * inverse, fourth * inverse]
}

/// Rises from 0 to 1 as `distance` passes from -1/2 to 1/2.
#[inline(always)]
pub fn ramp<S: Simd>(distance: Run<S>) -> Run<S> {
    let raised = distance + distance.constant(0.5);
    raised.max(raised.constant(0.0)).min(raised.constant(1.0))
}

/// All estimators of the members. `blur` is the width, in sigmas, over which a member passes
/// from one bin to the next; without it the bins are exact.
#[inline(always)]
pub fn estimate<S: Simd>(
    simd: S,
    rows: &Rows,
    members: &[usize],
    point: usize,
    sums: [Run<S>; MOMENTS],
    blur: Option<f64>,
) -> [Run<S>; ESTIMATORS] {
    let count = members.len() as f64;
    let moments = moments(sums, count);
    let [mean, sigma, ..] = moments;
    let mut edges = [mean; EDGES.len()];
    for e in 0..EDGES.len() {
        edges[e] = sigma.scale_add(EDGES[e] as f32, mean);
    }
    let steepness = mean.constant(blur.map_or(1e20, f64::recip)) / sigma;
    let mut below = [Run::zero(simd); EDGES.len() + 2];
    for &member in members {
        let z = rows.load(simd, member, point);
        for e in 0..EDGES.len() {
            let t = ramp((edges[e] - z) * steepness);
            below[e + 1] = match blur {
                Some(_) => (t * t).mul_add(t.scale_add(-2.0, t.constant(3.0)), below[e + 1]),
                None => below[e + 1] + t,
            };
        }
    }
    below[EDGES.len() + 1] = mean.constant(count);
    let mut all = [mean; ESTIMATORS];
    all[..MOMENTS].copy_from_slice(&moments);
    for bin in 0..=EDGES.len() {
        all[MOMENTS + bin] = (below[bin + 1] - below[bin]) * mean.constant(count.recip());
    }
    all
}
