//! The part of a score that is a weighted sum of squared errors, point by point.

use super::estimators::{EDGES, ESTIMATORS, MOMENTS, Rows, Run, estimate, power_sums, ramp};
use crate::vectorized;
use pulp::Simd;

/// The prior's estimators and the weights of their errors, each as (estimators, points).
pub struct Pointwise {
    pub targets: Rows,
    pub weights: Rows,
}

impl Pointwise {
    /// With no weights yet.
    pub fn new<S: Simd>(simd: S, prior: &Rows) -> Self {
        let everyone: Vec<_> = (0..prior.count()).collect();
        let weights = Rows::zeros(ESTIMATORS, prior.width);
        let mut targets = weights.clone();
        vectorized!(simd, {
            for point in prior.runs::<S>() {
                let sums = power_sums(simd, prior, &everyone, point);
                let found = estimate(simd, prior, &everyone, point, sums, None);
                for k in 0..ESTIMATORS {
                    targets.store(k, point, found[k]);
                }
            }
        });
        Self { targets, weights }
    }

    pub fn part(&self, points: std::ops::Range<usize>) -> Self {
        let [targets, weights] = [&self.targets, &self.weights].map(|r| r.columns(points.clone()));
        Self { targets, weights }
    }

    /// The error of estimator `k`, and that error times its weight.
    #[inline(always)]
    pub fn error<S: Simd>(&self, simd: S, k: usize, point: usize, found: Run<S>) -> [Run<S>; 2] {
        let error = found - self.targets.load(simd, k, point);
        [error, error * self.weights.load(simd, k, point)]
    }

    /// The members' term for each estimator. Their power sums are left in `sums`.
    pub fn terms<S: Simd>(
        &self,
        simd: S,
        rows: &Rows,
        members: &[usize],
        sums: &mut Rows,
    ) -> [f64; ESTIMATORS] {
        vectorized!(simd, {
            let mut totals = [Run::zero(simd); ESTIMATORS];
            for point in rows.runs::<S>() {
                let powers = power_sums(simd, rows, members, point);
                for k in 0..MOMENTS {
                    sums.store(k, point, powers[k]);
                }
                let found = estimate(simd, rows, members, point, powers, None);
                for k in 0..ESTIMATORS {
                    let [error, weighted] = self.error(simd, k, point, found[k]);
                    totals[k] = error.mul_add(weighted, totals[k]);
                }
            }
            totals.map(|total| total.sum().into())
        })
    }

    /// One replica's pull on each estimator of a set of `size`: to first order, the error of a
    /// subset is the mean of its members' pulls.
    #[inline(always)]
    pub fn pulls(&self, z: f32, point: usize, size: usize) -> [f32; ESTIMATORS] {
        let target = |k: usize| self.targets.row(k)[point];
        let (skewness, kurtosis) = (target(2), target(3));
        let excess = z * z * (size as f32 / (size - 1) as f32) - 1.0;
        let bin = EDGES.iter().filter(|&&edge| z > edge as f32).count();
        std::array::from_fn(|k| match k {
            0 => z,
            1 => 0.5 * excess,
            2 => z.powi(3) - skewness - 3.0 * z - 1.5 * skewness * excess,
            3 => z.powi(4) - kurtosis - 4.0 * skewness * z - 2.0 * kurtosis * excess,
            _ => f32::from(k - MOMENTS == bin) - target(k),
        })
    }

    /// The sum of all terms for all `rows`, with blurred bins. Its gradient replaces `slopes`.
    pub fn smooth<S: Simd>(&self, simd: S, rows: &Rows, blur: f64, slopes: &mut Rows) -> f64 {
        let members: Vec<_> = (0..rows.count()).collect();
        let count = members.len() as f64;
        vectorized!(simd, {
            let zero = Run::zero(simd);
            let (share, spread_share) = (
                zero.constant(1.0 / count),
                zero.constant(1.0 / (count - 1.0)),
            );
            let mut total = zero;
            for point in rows.runs::<S>() {
                let sums = power_sums(simd, rows, &members, point);
                let found = estimate(simd, rows, &members, point, sums, Some(blur));
                let mut by = [zero; ESTIMATORS];
                for k in 0..ESTIMATORS {
                    let [error, weighted] = self.error(simd, k, point, found[k]);
                    total = error.mul_add(weighted, total);
                    by[k] = weighted + weighted;
                }
                // First by the standardised values u, then back through the mean and sigma.
                let (mean, inverse) = (found[0], zero.constant(1.0) / found[1]);
                let (mut sum, mut along) = (zero, zero);
                for &member in &members {
                    let u = (rows.load(simd, member, point) - mean) * inverse;
                    let mut slope = u * u * (by[3] * u).scale_add(4.0, by[2] * u.constant(3.0));
                    for e in 0..EDGES.len() {
                        let t = ramp((u.constant(EDGES[e]) - u) * u.constant(1.0 / blur));
                        let step = (by[MOMENTS + e + 1] - by[MOMENTS + e]) * u.constant(6.0 / blur);
                        slope = (t - t * t).mul_add(step, slope);
                    }
                    (sum, along) = (sum + slope, slope.mul_add(u, along));
                    slopes.store(member, point, slope);
                }
                let scale = share * inverse;
                let offset = (by[0] - sum * scale) * share;
                let tilt = (by[1] - along * scale) * spread_share;
                for &member in &members {
                    let u = (rows.load(simd, member, point) - mean) * inverse;
                    let slope = slopes.load(simd, member, point);
                    slopes.store(member, point, slope.mul_add(scale, u.mul_add(tilt, offset)));
                }
            }
            total.sum().into()
        })
    }
}
